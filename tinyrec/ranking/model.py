"""What a build has learned, as one value: its items, and a ranker for each list. It is stored."""

from enum import StrEnum
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from hbase_schema.learned import LINK_KINDS
from tinyrec.ranking.pools import Pool
from tinyrec.ranking.ranker import Ranker
from tinyrec.ranking.signals import FACTS, SIGNALS, ItemFacts
from tinyrec.ranking.sorting import Ints, Mask

_ORDERS = LINK_KINDS.index("orders")


class Goal(StrEnum):
    """What a ranker predicts."""

    NEW_ITEM = "for_you"
    ANY_ITEM = "for_you with repeats"
    WITH_CART = "for_you with a cart"
    CART = "bought_together"
    NEXT_ORDER = "buy_again"

    @property
    def strategy(self) -> str:
        return self.split()[0]

    @property
    def lists_what_is_had(self) -> bool:
        return self in (Goal.ANY_ITEM, Goal.WITH_CART, Goal.NEXT_ORDER)

    def allowed(self, pool: Pool) -> Mask:
        """The candidates that its list may have."""
        if self is Goal.NEXT_ORDER:
            return pool.where_own(pool.own.is_bought)
        if self.lists_what_is_had:
            return np.ones(len(pool.item), bool)
        is_new = ~pool.where_own(pool.own.is_had)
        return is_new & pool.links[:, :, _ORDERS].any(0) if self is Goal.CART else is_new


class Model(NamedTuple):
    ids: list[str]
    """By number, as `shop NUL item`."""
    items: ItemFacts
    new: Ints
    """The products that have yet to be discovered, newest first."""
    have_arrived: bool
    """Whether those are known to be new, and not only newly imported."""
    fees: list[str]
    rankers: dict[Goal, Ranker]

    def packed(self) -> bytes:
        items = self.items
        stored = _Stored(
            signals=list(SIGNALS),
            rankers={goal: [part.tolist() for part in one] for goal, one in self.rankers.items()},
            ids=self.ids,
            facts=items.facts.astype("<f4").tobytes(),
            vectors=items.vectors.astype(np.int8).tobytes(),
            drift=items.drift.astype("<f4").tobytes(),
            pull=items.pull.astype("<f4").tobytes(),
            popular=items.popular.tolist(),
            new=self.new.tolist(),
            have_arrived=self.have_arrived,
            fees=self.fees,
            until=items.until,
        )
        return msgspec.msgpack.encode(stored)

    @classmethod
    def unpack(cls, packed: bytes) -> "Model":
        """A signal that its rankers did not know gets no weight."""
        stored = msgspec.msgpack.decode(packed, type=_Stored)
        spread = np.eye(len(SIGNALS), dtype=np.float32)[list(map(SIGNALS.index, stored.signals))]
        rankers = {}
        for goal, parts in stored.rankers.items():
            hidden, bias, out, direct = (np.array(part, np.float32) for part in parts)
            hidden = hidden.reshape(len(bias), len(direct))
            rankers[goal] = Ranker(hidden @ spread, bias, out, direct @ spread)
        items = ItemFacts(
            np.frombuffer(stored.facts, "<f4").reshape(-1, len(FACTS)),
            vectors := np.frombuffer(stored.vectors, np.int8).reshape(len(stored.ids), -1),
            np.frombuffer(stored.drift, "<f4").reshape(-1, vectors.shape[1]),
            np.frombuffer(stored.pull, "<f4"),
            np.array(stored.popular, np.intp),
            stored.until,
        )
        return cls(
            stored.ids,
            items,
            np.array(stored.new, np.intp),
            stored.have_arrived,
            stored.fees,
            rankers,
        )


class _Stored(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    signals: list[str]
    rankers: dict[Goal, list[list[object]]]
    ids: list[str]
    facts: bytes
    vectors: bytes
    drift: bytes
    pull: bytes
    popular: list[int]
    new: list[int]
    have_arrived: bool
    fees: list[str]
    until: int
