"""Rows as a file holds them, and the sieve that drops records from them with a reason."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tinyrec.readers.report import EXAMPLES_PER_REASON, PieceReport
from tinyrec.readers.values import Converted, Mask, as_bytes

BATCH_ROWS = 32_768
RECORD = "record"
"""The column of whole records, for a reader that asks for them."""


@dataclass(frozen=True)
class RecordBatch:
    columns: dict[str, pa.Array]
    """By name as a shape gives them, and by role once they are mapped."""
    lines: NDArray[np.int64]
    """Where each row's record starts. The entries of one record share a line."""

    def filter(self, keep: Mask) -> "RecordBatch":
        if keep.all():
            return self
        columns = {role: column.filter(keep) for role, column in self.columns.items()}
        return RecordBatch(columns, self.lines[keep])

    def take(self, rows: NDArray[np.intp]) -> "RecordBatch":
        columns = {role: column.take(rows) for role, column in self.columns.items()}
        return RecordBatch(columns, self.lines[rows])

    def keeping(self, keep: Mask, others_are: str, report: PieceReport) -> "RecordBatch":
        """A record counts as left out only if none of its rows is kept."""
        if not keep.all():
            report.leave_out(others_are, len(np.setdiff1d(self.lines[~keep], self.lines[keep])))
        return self.filter(keep)


class Sieve:
    """Drops whole records from a batch. A record is counted under its first reason only."""

    def __init__(self, batch: RecordBatch, report: PieceReport) -> None:
        self._batch = batch
        self._report = report
        self._details: Mapping[bytes, str] = {}
        self.kept: Mask = np.ones(len(batch.lines), dtype=bool)

    def leave_out(self, reason: str, rows: Mask) -> None:
        self._report.leave_out(reason, len(self._drop(rows)))

    def accept(self, role: str, converted: Converted) -> pa.Array:
        """Reject the records whose value for `role` failed, and return the column."""
        self._details = converted.details
        for reason, rows in converted.faults.items():
            self.reject(role, reason, rows)
        return converted.values

    def reject(self, role: str, reason: str, rows: Mask) -> None:
        for example in self._examples(role, self._drop(rows)):
            self._report.reject(f"{role} {reason}", *example)

    def doubt(self, role: str, reason: str, rows: Mask) -> None:
        for example in self._examples(role, self._first_rows(rows)):
            self._report.doubt(f"{role} {reason}", *example)

    def _first_rows(self, rows: Mask) -> NDArray[np.intp]:
        chosen = np.flatnonzero(rows & self.kept)
        return chosen[np.unique(self._batch.lines[chosen], return_index=True)[1]]

    def _drop(self, rows: Mask) -> NDArray[np.intp]:
        first_rows = self._first_rows(rows)
        if len(first_rows):
            self.kept &= ~np.isin(self._batch.lines, self._batch.lines[first_rows])
        return first_rows

    def _examples(self, role: str, rows: NDArray[np.intp]) -> list[tuple[int, str, int]]:
        """A line, a value and a count for the first few rows. The first carries the whole count."""
        shown = rows[:EXAMPLES_PER_REASON]
        values = as_bytes(self._batch.columns[role].take(shown)).to_pylist() if len(rows) else []
        return [
            (
                int(self._batch.lines[row]),
                self._shown(value) if value else "",
                len(rows) if row == rows[0] else 0,
            )
            for row, value in zip(shown, values, strict=True)
        ]

    def _shown(self, value: bytes) -> str:
        return f"{value.decode(errors='replace')!r} {self._details.get(value, '')}".rstrip()
