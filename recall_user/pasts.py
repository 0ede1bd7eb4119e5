"""A person's past as a ranker takes it: their history, all their purchases, and the request."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from hbase_schema.histories import COUNT
from hbase_schema.learned import ACTION
from hbase_schema.rows import SEPARATOR
from recall_user.models import OpenModel
from tinyrec.ranking.pools import PURCHASE, VIEW, Past
from tinyrec.ranking.sorting import Ints, Mask

Step = tuple[list[str], int]
"""Items as `shop NUL item`, and the kind of action that took them all at once."""


class NamedPast(NamedTuple):
    """Newest first. An item that the model does not know has the number -1."""

    ids: list[str]
    item: Ints
    time: Ints
    kind: Ints

    @classmethod
    def in_row(cls, row: bytes, model: OpenModel) -> "NamedPast":
        count = int.from_bytes(row[: COUNT.size], "little")
        numbers = np.frombuffer(row[COUNT.size :], ACTION, count)
        fields = iter(row[COUNT.size + numbers.nbytes :].decode().split(SEPARATOR))
        ids = list(map(SEPARATOR.join, zip(fields, fields, strict=False)))
        return cls(ids, model.numbers(ids), numbers["time"], numbers["kind"])

    @property
    def known(self) -> Past | None:
        if not len(known := (self.item >= 0).nonzero()[0]):
            return None
        return Past(self.item[known], self.time[known], self.kind[known])

    def where(self, kept: Mask) -> "NamedPast":
        ids = list(compress(self.ids, kept.tolist()))
        return NamedPast(ids, self.item[kept], self.time[kept], self.kind[kept])

    def then(self, older: "NamedPast") -> "NamedPast":
        columns = map(np.concatenate, zip(self[1:], older[1:], strict=True))
        return NamedPast(self.ids + older.ids, *columns)


def past_of(history: bytes, purchases: bytes, steps: Sequence[Step], model: OpenModel) -> NamedPast:
    """`steps` are the request's own, newest first. They come after all that is stored."""
    past = NamedPast.in_row(history, model)
    if purchases and (past.kind == PURCHASE).any():
        past = _with_purchases(past, NamedPast.in_row(purchases, model))
    if not steps:
        return past
    ids, sizes = [name for names, _ in steps for name in names], [len(names) for names, _ in steps]
    time = np.arange(len(steps), 0, -1) + past.time.max(initial=model.model.items.until)
    kind = np.array([kind for _, kind in steps])
    given = NamedPast(ids, model.numbers(ids), time.repeat(sizes), kind.repeat(sizes))
    if not past.ids:
        return given
    # A page may both send a view and have tracked it.
    return given.then(past.where((past.kind != VIEW) | ~_among(past.ids, set(ids))))


def _with_purchases(history: NamedPast, built: NamedPast) -> NamedPast:
    """The build knows how often each item was bought, and the history what has happened since.

    An item that the history should reach back to, and lacks, has been returned.
    """
    is_bought = history.kind == PURCHASE
    kept = set(compress(history.ids, is_bought.tolist()))
    in_reach = built.ids[: np.count_nonzero(built.time > history.time[is_bought][-1])]
    if returned := set(in_reach) - kept:
        built = built.where(~_among(built.ids, returned))
    is_counted = is_bought & (history.time <= built.time.max(initial=0))
    if not kept <= (counted := set(built.ids)):
        is_counted &= _among(history.ids, counted)
    joined = history.where(~is_counted).then(built)
    if not np.count_nonzero(joined.time[1:] > joined.time[:-1]):
        return joined
    order = np.argsort(-joined.time, kind="stable")
    return NamedPast([joined.ids[n] for n in order.tolist()], *(one[order] for one in joined[1:]))


def _among(ids: list[str], some: set[str]) -> Mask:
    return np.fromiter(map(some.__contains__, ids), bool, len(ids))
