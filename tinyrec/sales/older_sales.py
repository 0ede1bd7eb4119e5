"""The sales that were stored before keys had facts. They are recognised by what they say.

Their keys may have been made from other columns than a row's key is today, and say nothing of their
time or quantity. Their blocks do.
"""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tinyrec.readers.values import Mask
from tinyrec.sales.dense_ids import DenseIds
from tinyrec.sales.identity import Facts

_ODD = np.uint64(0x9E3779B97F4A7C15)


class OlderSales:
    def __init__(
        self, read: Callable[[], Iterable[pa.Table]], until: int, purged_until: int
    ) -> None:
        """All were before the minute `until`. Those before `purged_until` may have lost detail."""
        self.until = until
        self.purged_until = min(until, purged_until)
        self._read = read
        self._shops, self._items = DenseIds(), DenseIds()

    def take(self, lines: pa.Table, facts: Facts) -> Mask:
        """Which of these sales are among them. Each stored sale answers for one at most."""
        if not len(lines) or not len((pool := self._pool)[0]):
            return np.zeros(len(lines), bool)
        digests, left = pool
        wanted = self._digests(lines, facts["minute"], facts["quantity"])
        order = np.argsort(wanted, kind="stable")
        wanted = wanted[order]
        at = digests.searchsorted(wanted).clip(max=len(digests) - 1)
        rank = np.arange(len(wanted)) - wanted.searchsorted(wanted)
        is_taken = (digests[at] == wanted) & (rank < left[at])
        np.subtract.at(left, at[is_taken], 1)
        found: Mask = is_taken[np.argsort(order)]
        return found

    @cached_property
    def _pool(self) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
        """Distinct digests in order, and how many sales of each are not yet accounted for."""
        parts = [
            self._digests(some, some["minute"].to_numpy(), some["quantity"].to_numpy())
            for some in self._read()
        ]
        return np.unique(np.concatenate([np.empty(0, np.uint64), *parts]), return_counts=True)

    def _digests(self, lines: pa.Table, *numbers: NDArray[np.integer]) -> NDArray[np.uint64]:
        digests = np.zeros(len(lines), np.uint64)
        for part in (
            self._shops.number(lines["shop"]),
            self._items.number(lines["item"]),
            *numbers,
        ):
            digests = (digests + part.astype(np.uint64)) * _ODD
            digests ^= digests >> np.uint64(29)
        return digests


NO_OLDER_SALES = OlderSales(tuple, 0, 0)
