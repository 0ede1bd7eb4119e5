"""`for_you`, `buy_again` and a cart's `bought_together`: a pool, in the order of its ranker."""

import threading
from collections.abc import Sequence
from itertools import compress
from zlib import crc32

import msgspec
import numpy as np

from hbase_schema.histories import PURCHASES
from hbase_schema.rows import SEPARATOR, row_key
from protos.recall_pb2 import Reason, Recalled
from recall_user import new_products
from recall_user.models import Models, OpenModel
from recall_user.pasts import NamedPast, Step, past_of
from recall_user.reasons import reason_for
from tinyrec.people.built_history import read_histories
from tinyrec.ranking.model import Goal
from tinyrec.ranking.pools import (
    CART,
    PURCHASE,
    FetchLinks,
    Past,
    Pool,
    leads_of,
    pool_among,
    pool_of,
)
from tinyrec.ranking.signals import signals_of
from tinyrec.ranking.sorting import Floats, Ints
from tinyrec.storage.stores.live_generation import Snapshot

_RANKING = threading.Lock()
"""NumPy lets go of the GIL in each call, so threads that rank at once only slow each other."""
_NEVER_CHOSEN = 0.01
_FOR_YOU = Goal.NEW_ITEM, Goal.ANY_ITEM


class Asked(msgspec.Struct, frozen=True, array_like=True, tag=4):
    goal: Goal
    userid: str
    history: bytes | None
    """Nothing, for that of the build's files."""
    steps: list[Step]
    shopid: str
    """Whose items to list, or empty for every shop's."""
    limit: int
    explain: bool
    candidates: Sequence[str] = ()
    """If there are any, just these are listed."""


def find(models: Models, snapshot: Snapshot, asked: Sequence[Asked]) -> list[Recalled]:
    """At most three reads, however many people."""
    if not (model := models.of(snapshot)):
        return [Recalled() for _ in asked]
    generation, reader = snapshot.generation, snapshot.reader
    histories, purchases = dict[str, bytes](), dict[str, bytes]()
    if users := [one.userid for one in asked if one.userid and one.history is None]:
        histories.update(zip(users, read_histories(generation, reader, users), strict=True))
    users = [one.userid for one in asked if one.userid and one.history != b""]
    if users and generation.rows.get(PURCHASES):
        rows = reader.heads(PURCHASES, list(map(row_key, users)))
        purchases.update(zip(users, rows, strict=True))
    pasts = [
        past_of(
            histories.get(one.userid, b"") if one.history is None else one.history,
            purchases.get(one.userid, b""),
            one.steps,
            model,
        )
        for one in asked
    ]
    item_count, known = len(model.model.ids), filter(None, (past.known for past in pasts))
    fetch = model.read_links({item for past in known for item in leads_of(past, item_count)})
    with _RANKING:
        return [_listed(one, past, fetch, model) for one, past in zip(asked, pasts, strict=True)]


def _listed(asked: Asked, named: NamedPast, fetch: FetchLinks, model: OpenModel) -> Recalled:
    recalled = Recalled()
    if asked.candidates:
        _add_candidates(recalled, asked, named.known, fetch, model)
    elif past := named.known:
        _add_ranked(recalled, asked, past, fetch, model)
    elif asked.goal in _FOR_YOU:
        _add_popular(recalled, asked, model)
    if asked.goal is Goal.NEXT_ORDER and len(recalled.items) < asked.limit:
        _add_other_purchases(recalled, asked, named, model)
    return recalled


def _add_ranked(
    recalled: Recalled, asked: Asked, past: Past, fetch: FetchLinks, model: OpenModel
) -> None:
    goal, items = asked.goal, model.model.items
    popular = model.popular_in(asked.shopid)
    pool = pool_of(past, fetch, items.pull, popular, goal.lists_what_is_had)
    is_allowed = goal.allowed(pool) & model.are_in(asked.shopid, pool.item)
    if not len(allowed := is_allowed.nonzero()[0]):
        return
    scores = _scores(asked, pool, past, model)[allowed]
    order = (-scores).argsort(kind="stable")[: asked.limit]
    odds = np.exp(scores - scores[order[0]]).astype(float)
    ranked = pool.item[best := allowed[order]].tolist()
    new = (
        new_products.like_their_items(pool, fetch, model, asked.shopid) if goal in _FOR_YOU else []
    )
    listed = _add(recalled, asked, ranked, odds[order] / odds.sum(), new, model)
    if asked.explain:
        candidates = dict(zip(ranked, best.tolist(), strict=True))
        for entry, item in zip(recalled.items, listed, strict=True):
            if item in new:
                entry.reason.kind = _about_new(model)
            else:
                entry.reason.CopyFrom(
                    reason_for(candidates[item], pool, past, goal, model.model.ids)
                )


def _scores(asked: Asked, pool: Pool, past: Past, model: OpenModel) -> Floats:
    is_on_cart_page = asked.goal in _FOR_YOU and asked.steps and asked.steps[0][1] == CART
    ranker = model.model.rankers[Goal.WITH_CART if is_on_cart_page else asked.goal]
    return ranker.scores(signals_of(pool, past, model.model.items))


def _add_candidates(
    recalled: Recalled, asked: Asked, past: Past | None, fetch: FetchLinks, model: OpenModel
) -> None:
    """A stranger gets them by how much they are chosen lately."""
    numbers, items = model.numbers(dict.fromkeys(asked.candidates)), model.model.items
    known: Ints = numbers[numbers >= 0]
    if not len(known):
        return
    if past:
        pool = pool_among(past, fetch, len(items.pull), known)
        scores = _scores(asked, pool, past, model).astype(float)
        known, odds = pool.item, np.exp(scores - scores.max())
    else:
        odds = items.popularity_of(known) + _NEVER_CHOSEN
    order = (-odds).argsort(kind="stable")
    _add(recalled, asked, known[order].tolist(), odds[order] / odds.sum(), [], model)
    if asked.explain:
        is_popular = np.isin(known, items.popular)
        for entry, place in zip(recalled.items, order.tolist(), strict=True):
            if past:
                entry.reason.CopyFrom(reason_for(place, pool, past, asked.goal, model.model.ids))
            if not past or entry.reason.kind == Reason.POPULAR:
                entry.reason.kind = Reason.POPULAR if is_popular[place] else Reason.CANDIDATE


def _add_popular(recalled: Recalled, asked: Asked, model: OpenModel) -> None:
    popular = model.popular_in(asked.shopid)
    chances = 1 / np.arange(1, len(popular) + 1)
    new = new_products.in_turn(model, asked.shopid, _seed(asked), asked.limit)
    ranked = popular[: asked.limit].tolist()
    listed = _add(recalled, asked, ranked, chances[: asked.limit] / chances.sum(), new, model)
    if asked.explain:
        for entry, item in zip(recalled.items, listed, strict=True):
            entry.reason.kind = _about_new(model) if model.is_new[item] else Reason.POPULAR


def _add(
    recalled: Recalled,
    asked: Asked,
    ranked: list[int],
    chances: Floats,
    new: list[int],
    model: OpenModel,
) -> list[int]:
    """Return the items that were added. A new product gets the score of the item before it."""
    listed, scores = ranked, chances.round(8).tolist()
    if new:
        own = dict(zip(ranked, scores, strict=True))
        listed, scores = new_products.with_new(ranked, new, _seed(asked))[: asked.limit], []
        for item in listed:
            scores.append(scores[-1] if scores and item in new else own[item])
    add, ids = recalled.items.add, model.model.ids
    for item, score in zip(listed, scores, strict=True):
        entry = add()
        entry.shopid, entry.itemid = ids[item].split(SEPARATOR)
        entry.score = score
    return listed


def _add_other_purchases(
    recalled: Recalled, asked: Asked, past: NamedPast, model: OpenModel
) -> None:
    """Those that were not ranked, as when the build did not know them. They go by recency."""
    unwanted = {f"{one.shopid}{SEPARATOR}{one.itemid}" for one in recalled.items}
    unwanted.update(model.model.fees)
    shop = asked.shopid and asked.shopid + SEPARATOR
    bought = dict.fromkeys(compress(past.ids, (past.kind == PURCHASE).tolist()))
    others = [name for name in bought if name not in unwanted and name.startswith(shop)]
    for name in others[: asked.limit - len(recalled.items)]:
        shopid, itemid = name.split(SEPARATOR)
        reason = Reason(kind=Reason.BOUGHT) if asked.explain else None
        recalled.items.add(shopid=shopid, itemid=itemid, score=0, reason=reason)


def _about_new(model: OpenModel) -> Reason.Kind.ValueType:
    return Reason.NEW if model.model.have_arrived else Reason.UNDISCOVERED


def _seed(asked: Asked) -> int:
    """It differs from one person or visit to the next, and not with the length of the list."""
    return crc32(msgspec.msgpack.encode([asked.userid, asked.steps]))
