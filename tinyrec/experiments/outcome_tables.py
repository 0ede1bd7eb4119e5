"""An experiment that was run elsewhere, from a table with a row for each person."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.experiments.analysis import Analysis
from tinyrec.experiments.inference import Estimate, estimate
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.errors import BadValueError, InputError
from tinyrec.readers.inputs import GivenFiles, InputFiles
from tinyrec.readers.layouts import FileKind
from tinyrec.readers.quantities import FLAG_WORDS, NumberReader
from tinyrec.readers.report import PieceReport, Report
from tinyrec.readers.roles import ColumnRole
from tinyrec.readers.values import Converted, as_bytes, convert_distinct, read_id, read_ids

_LARGEST = 10**15

ROLES = (
    ColumnRole("variant", ("variant", "group", "arm"), required=True),
    ColumnRole("metric", ("metric", "outcome", "converted"), required=True),
    ColumnRole("per", ("per",)),
    ColumnRole("user", ("user_id", "user", "customer_id", "visitor_id")),
)
WITHOUT = {"user": "no user column, so each row is taken for another person"}

MAX_VARIANTS = 20
USUAL_CONTROL = "control"


class OutcomeReader:
    """It remembers the users, since a person who is there twice would count as two."""

    def __init__(self) -> None:
        self._users: set[str] = set()

    def read(self, batch: RecordBatch, numbers: NumberReader, report: PieceReport) -> pa.Table:
        sieve = Sieve(batch, report)
        variants = convert_distinct(as_bytes(batch.columns["variant"]), read_variant, pa.string())
        columns = {"variant": sieve.accept("variant", variants)}
        columns["metric"] = sieve.accept("metric", _numbers(batch.columns["metric"], numbers))
        columns["per"] = pa.repeat(1.0, len(batch.lines))
        if "per" in batch.columns:
            columns["per"] = sieve.accept("per", _numbers(batch.columns["per"], numbers))
            sieve.reject("per", "is negative", columns["per"].to_numpy(zero_copy_only=False) < 0)
        if "user" in batch.columns:
            users = sieve.accept("user", read_ids(batch.columns["user"])).to_pylist()
            repeats = np.zeros(len(users), bool)
            for row in np.flatnonzero(sieve.kept).tolist():
                repeats[row] = users[row] in self._users
                self._users.add(users[row])
            sieve.reject("user", "is in an earlier row; give each person one row", repeats)
        return pa.table(columns).filter(sieve.kept)


def read_variant(text: str) -> str:
    return read_id(text.strip())


def _numbers(column: pa.Array, numbers: NumberReader) -> Converted:
    return convert_distinct(as_bytes(column), partial(_number, numbers), pa.float64())


def _number(numbers: NumberReader, text: str) -> float:
    if not (word := text.strip().casefold()):
        raise BadValueError("is missing; write 0 for none")
    if abs(number := numbers.amount(FLAG_WORDS.get(word, text))) > _LARGEST:
        raise BadValueError(f"is beyond {_LARGEST:,}")
    return float(number)


class OutcomeTable(NamedTuple):
    estimates: dict[str, Estimate]
    """By variant, in the order of their names."""
    report: Report

    def names(self, control: str | None) -> list[str]:
        """The control first."""
        if control is None:
            control = next((n for n in self.estimates if n.casefold() == USUAL_CONTROL), None)
        elif control not in self.estimates:
            with suppress(BadValueError):
                control = read_variant(control)
        if control is None or control not in self.estimates:
            raise InputError(f"--control must name one of the variants, which are {self._found}")
        return list(dict.fromkeys([control, *self.estimates]))

    def analysis(self, names: list[str], split: Mapping[str, int], min_lift: float) -> Analysis:
        """With no `split`, the variants were meant to be of one size."""
        if split and self.estimates.keys() - split.keys():
            raise InputError(f"--split must name each of the variants, which are {self._found}")
        # One that was planned and has nobody is the worst of uneven splits, so it stays.
        names = list(dict.fromkeys([*names, *split]))
        if len(names) < 2:
            raise InputError(f"there is only the variant {self._found}, so nothing to compare")
        estimates = [self.estimates.get(name, Estimate()) for name in names]
        return Analysis(names, [split.get(name, 1) for name in names], estimates, min_lift)

    @property
    def _found(self) -> str:
        return ", ".join(map(repr, self.estimates))


def read_table(files: GivenFiles) -> OutcomeTable:
    inputs = InputFiles(files, FileKind("person", "Reading the people", ROLES, WITHOUT))
    reader, parts, names = OutcomeReader(), [], set[str]()
    for batch, piece, layout, _ in inputs.usable_rows():
        parts.append(part := reader.read(batch, layout.cells.amounts, piece))
        names.update(pc.unique(part["variant"]).to_pylist())
        if len(names) > MAX_VARIANTS:
            raise InputError(f"{piece.path}: has over {MAX_VARIANTS} variants. Check --columns")
    rows = pa.concat_tables(parts)
    groups = {name: rows.filter(pc.field("variant") == name) for name in sorted(names)}
    estimates = {
        name: estimate(group["metric"].to_numpy(), group["per"].to_numpy())
        for name, group in groups.items()
    }
    return OutcomeTable(estimates, inputs.report)
