"""What an order's status says of its lines."""

import re
from collections.abc import Callable, Collection, Mapping
from enum import IntEnum

import numpy as np
import pyarrow as pa

from tinyrec.readers.event_names import fold_event
from tinyrec.readers.values import as_bytes, convert_distinct


class Status(IntEnum):
    """Of a row's several statuses, the highest holds."""

    SOLD = 0
    PARTLY_REFUNDED = 1
    UNKNOWN = 2
    UNPAID = 3
    FAILED = 4
    """It may have been counted while it was pending, and may yet be paid."""
    CANCELLED = 5


WORDS = {
    Status.SOLD: "paid, partially paid, authorized, authorised, captured, settled, charged, sold,"
    " approved, accepted, confirmed, success, successful, succeeded, ok, done, closed, complete,"
    " completed, new, open, created, placed, ordered, received, pending, processing, processed,"
    " in progress, on hold, invoiced, packed, ready, fulfilled, unfulfilled, partial, shipped,"
    " partially fulfilled, partially shipped, unshipped, dispatched, sent, in transit, delivered,"
    " picked up, active, awaiting shipment, awaiting fulfillment, scheduled, archived",
    Status.PARTLY_REFUNDED: "partially refunded, partially returned",
    Status.UNPAID: "unpaid, pending payment, awaiting payment, draft, checkout draft,"
    " auto draft, abandoned, incomplete, quote, test",
    Status.FAILED: "failed, payment failed, declined",
    Status.CANCELLED: "cancelled, canceled, refunded, fully refunded, returned, void, voided,"
    " expired, restocked, reversed, rejected, chargeback, charged back, fraud, trash, deleted",
}
_BY_WORD = {word: status for status, words in WORDS.items() for word in words.split(", ")}
_YES = ("true", "t", "yes", "y", "x", "ja", "wahr", "oui", "vrai", "si", "sí")
NO_VALUE = ("null", "none", "nan", "nat", "na", "n/a", "\\n")
_NO = ("false", "f", "no", "n", "nein", "falsch", "nee", "non", "faux", "falso", *NO_VALUE)
_BY_FLAG = {False: Status.SOLD, True: Status.CANCELLED, None: Status.UNKNOWN}


def status_of(cell: str, unpaid: Collection[str] = ()) -> Status:
    """The cell may have several, with tabs between them. `unpaid` are further words for that."""
    words = (re.sub(r"^wc-|[\s_-]+", " ", fold_event(part)).strip() for part in cell.split("\t"))
    found = (Status.UNPAID if w in unpaid else _BY_WORD.get(w, Status.UNKNOWN) for w in words if w)
    return max(found, default=Status.SOLD)


def is_known(cell: str) -> bool:
    return status_of(cell) is not Status.UNKNOWN


def is_cancellation(cell: str) -> bool:
    return fold_event(cell) in ("cancelled", "canceled", "refunded", "voided")


def as_flag(cell: str) -> bool | None:
    """What a column such as `cancelled_at` or `is_refunded` says, if that can be told."""
    word = fold_event(cell)
    if word in _NO or re.fullmatch(r"[-0.: ]*", word):
        return False
    return True if word in _YES or is_cancellation(word) or re.search(r"\d", word) else None


def of_rows(columns: Mapping[str, pa.Array], rows: int, unpaid: Collection[str]) -> np.ndarray:
    """By the roles `status` and `cancelled`, of which a file may have none."""
    readers: dict[str, Callable[[str], int]] = {
        "status": lambda cell: status_of(cell, unpaid),
        "cancelled": lambda cell: _BY_FLAG[as_flag(cell)],
    }
    found = np.zeros(rows, np.int8)
    for role in readers.keys() & columns.keys():
        read = convert_distinct(as_bytes(columns[role]), readers[role], pa.int8()).values
        found = np.maximum(found, read.fill_null(int(Status.UNKNOWN)).to_numpy())
    return found
