"""Rows that give a person's variant in an experiment, and their outcome."""

import numpy as np
import pyarrow as pa

from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.columns import ColumnRole
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.quantities import FLAG_WORDS, read_amount
from tinyrec.readers.report import PieceReport
from tinyrec.readers.values import Converted, as_bytes, convert_distinct, read_id, read_ids

_LARGEST = 10**15

ROLES = (
    ColumnRole("variant", ("variant", "group", "arm"), required=True),
    ColumnRole("metric", ("metric", "outcome", "converted"), required=True),
    ColumnRole("per", ("per",)),
    ColumnRole("user", ("user_id", "user", "customer_id", "visitor_id")),
)
WITHOUT = {"user": "no user column, so each row is taken for another person"}


class OutcomeReader:
    """It remembers the users, since a person who is there twice would count as two."""

    def __init__(self) -> None:
        self._users: set[str] = set()

    def read(self, batch: RecordBatch, report: PieceReport) -> pa.Table:
        sieve = Sieve(batch, report)
        variants = convert_distinct(as_bytes(batch.columns["variant"]), read_variant, pa.string())
        columns = {"variant": sieve.accept("variant", variants)}
        columns["metric"] = sieve.accept("metric", _numbers(batch.columns["metric"]))
        columns["per"] = pa.repeat(1.0, len(batch.lines))
        if "per" in batch.columns:
            columns["per"] = sieve.accept("per", _numbers(batch.columns["per"]))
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


def _numbers(column: pa.Array) -> Converted:
    return convert_distinct(as_bytes(column), _number, pa.float64())


def _number(text: str) -> float:
    if not (word := text.strip().casefold()):
        raise BadValueError("is missing; write 0 for none")
    if abs(number := read_amount(FLAG_WORDS.get(word, text))) > _LARGEST:
        raise BadValueError(f"is beyond {_LARGEST:,}")
    return float(number)
