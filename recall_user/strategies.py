"""recall_strategy: a query, checked, and handed to the code of its strategy."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import msgspec

from hbase_schema.histories import Kind, is_history, unpack_history
from hbase_schema.rows import NO_SHOP, SEPARATOR, entries, row_key
from hbase_schema.strategies import EVERYONE, PLAIN_WEIGHT, POPULAR_ITEMS
from protos.constants import MAX_CANDIDATES
from protos.recall_pb2 import Candidates, Recalled, StrategyQuery
from protos.recall_pb2_grpc import add_RecallStrategyServicer_to_server
from recall_user import learned
from recall_user.models import Models
from recall_user.pasts import Step
from recall_user.session import Session, Visit
from tinyrec.people.built_history import has_histories, read_histories
from tinyrec.ranking.lists import (
    BOUGHT_TOGETHER,
    BUY_AGAIN,
    CART_ITEMS,
    CLICKED,
    DEEPEST_LIST,
    FOR_YOU,
    HISTORY,
    LIST_LENGTH,
    POPULAR,
    SESSION,
    VISIT_CLICKS,
)
from tinyrec.ranking.model import Goal
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.recall_service import (
    RecallService,
    check_built,
    checked_id,
    checked_item,
    without_fees,
)
from tinyrec.storage.stores.generations import Generation
from tinyrec.storage.stores.live_generation import Snapshot


class _Popular(msgspec.Struct, frozen=True, array_like=True, tag=1):
    shopid: str
    limit: int


class _Clicked(msgspec.Struct, frozen=True, array_like=True, tag=2):
    userid: str


class _Histories(msgspec.Struct, frozen=True, array_like=True, tag=3):
    userids: list[str]


_MOST_PEOPLE = 16
_decode = msgspec.msgpack.Decoder(Visit | _Popular | _Clicked | _Histories | learned.Asked).decode
_STRATEGIES = SESSION, POPULAR, FOR_YOU, BUY_AGAIN, BOUGHT_TOGETHER
_Finders = dict[type, Callable[[Snapshot, Any], list[Recalled]]]


def recall_strategy(row_cache_bytes: int) -> RecallService[StrategyQuery]:
    """`session` and the learned lists each have that much room for their rows."""
    models = Models(row_cache_bytes)
    finders: _Finders = {
        Visit: Session(row_cache_bytes).find,
        learned.Asked: partial(learned.find, models),
        _Popular: _popular,
        _Clicked: _clicked,
        _Histories: _histories,
    }
    find = partial(_find, finders)
    return RecallService(
        add_RecallStrategyServicer_to_server, _key_of, find, lambda _: 0, models.of
    )


def _key_of(query: StrategyQuery, snapshot: Snapshot) -> bytes:
    """The key is all that the list depends on."""
    generation = snapshot.generation
    if query.strategy == CLICKED:
        return msgspec.msgpack.encode(_Clicked(_user(query.userid, snapshot)))
    if query.strategy == HISTORY:
        if len(query.people) > _MOST_PEOPLE:
            raise ServiceError(Code.INVALID_ARGUMENT, f"at most {_MOST_PEOPLE} people")
        return msgspec.msgpack.encode(_Histories([_user(one, snapshot) for one in query.people]))
    if query.strategy not in _STRATEGIES:
        message = f"strategy must be {', '.join(_STRATEGIES)}, {CLICKED} or {HISTORY}"
        raise ServiceError(Code.INVALID_ARGUMENT, message)
    check_built(query.strategy, generation)
    limit = min(query.limit or LIST_LENGTH, DEEPEST_LIST)
    if query.strategy == POPULAR:
        shopid = query.shopid and checked_id("shopid", query.shopid)
        return msgspec.msgpack.encode(_Popular(shopid, limit))
    if generation.summary["has_shops"] and not all(click.shopid for click in query.recent):
        raise ServiceError(
            Code.INVALID_ARGUMENT, "this data has shops, so recent must be SHOP:ITEM"
        )
    if query.strategy != SESSION:
        return msgspec.msgpack.encode(_learned(query, snapshot, limit))
    weights = generation.summary["event_weights"]
    recent = [
        (
            _id(c.shopid, c.itemid, generation),
            c.weight / PLAIN_WEIGHT or weights.get(c.event.casefold(), 1.0),
        )
        for c in query.recent[-VISIT_CLICKS:]
    ]
    userid = "" if recent else query.userid and _user(query.userid, snapshot)
    item = _id(query.shopid, query.itemid, generation) if query.itemid else b""
    return msgspec.msgpack.encode(Visit(recent, userid, item, limit, query.explain))


def _learned(query: StrategyQuery, snapshot: Snapshot, limit: int) -> learned.Asked:
    generation, strategy = snapshot.generation, query.strategy
    if generation.summary["has_shops"] and not all(click.shopid for click in query.cart):
        raise ServiceError(Code.INVALID_ARGUMENT, "this data has shops, so cart must be SHOP:ITEM")
    cart = [_id(c.shopid, c.itemid, generation).decode() for c in query.cart[-CART_ITEMS:]]
    item = [_id(query.shopid, query.itemid, generation).decode()] if query.itemid else []
    if strategy == BOUGHT_TOGETHER:
        whole_cart: Step = sorted({*item, *cart}), Kind.CART
        return learned.Asked(Goal.CART, "", b"", [whole_cart], "", limit, query.explain)
    goal, steps, candidates = Goal.NEXT_ORDER, list[Step](), list[str]()
    if strategy == FOR_YOU:
        if query.HasField("candidates"):
            candidates = _candidates(query.candidates, generation)
        goal = Goal.ANY_ITEM if query.repeats or candidates else Goal.NEW_ITEM
        steps = [
            ([_id(c.shopid, c.itemid, generation).decode()], _kind_of(c.event, generation))
            for c in reversed(query.recent[-VISIT_CLICKS:])
        ]
        steps[:0] = [(sorted(cart), Kind.CART)] if cart else []
        steps[:0] = [(item, Kind.VIEW)] if item and not (steps and steps[0][0] == item) else []
    history = query.history if query.HasField("history") else None
    if history and not is_history(history):
        raise ServiceError(Code.INVALID_ARGUMENT, "history is not in the form of a history's row")
    userid = query.userid and _user(query.userid, snapshot)
    shopid = "" if item else query.shopid and checked_id("shopid", query.shopid)
    return learned.Asked(goal, userid, history, steps, shopid, limit, query.explain, candidates)


def _candidates(given: Candidates, generation: Generation) -> list[str]:
    shopids, itemids = given.shopids[:], given.itemids[:]
    if not 0 < len(itemids) == len(shopids) <= MAX_CANDIDATES:
        message = f"candidates must have 1 to {MAX_CANDIDATES} itemids, and as many shopids"
        raise ServiceError(Code.INVALID_ARGUMENT, message)
    if generation.summary["has_shops"] and not all(shopids):
        raise ServiceError(Code.INVALID_ARGUMENT, "this data has shops, so items must be SHOP:ITEM")
    return [f"{s or NO_SHOP}{SEPARATOR}{i}" for s, i in zip(shopids, itemids, strict=True)]


def _kind_of(event: str, generation: Generation) -> Kind:
    for kind in (Kind.CART, Kind.PURCHASE) if event else ():
        names = kind.name, *generation.settings["log"][f"{kind.name.lower()}_events"]
        if event.casefold() in map(str.casefold, names):
            return kind
    return Kind.VIEW


def _user(userid: str, snapshot: Snapshot) -> str:
    return snapshot.unless_forgotten(checked_id("userid", userid))


def _id(shopid: str, itemid: str, generation: Generation) -> bytes:
    if SEPARATOR in shopid or SEPARATOR in itemid:
        raise ServiceError(Code.INVALID_ARGUMENT, "an id cannot hold a NUL character")
    return SEPARATOR.join(checked_item(shopid, itemid, generation)).encode()


def _find(finders: _Finders, snapshot: Snapshot, keys: Sequence[bytes]) -> list[Recalled]:
    asked = list(map(_decode, keys))
    found = {
        kind: iter(finders[kind](snapshot, [one for one in asked if type(one) is kind]))
        for kind in set(map(type, asked))
    }
    return [next(found[type(one)]) for one in asked]


def _clicked(snapshot: Snapshot, asked: list[_Clicked]) -> list[Recalled]:
    found = [Recalled() for _ in asked]
    for row, into in zip(
        read_histories(snapshot.generation, snapshot.reader, [one.userid for one in asked]),
        found,
        strict=True,
    ):
        for shopid, itemid in dict.fromkeys((a.shopid, a.itemid) for a in unpack_history(row)):
            into.items.add(shopid=shopid, itemid=itemid)
    return found


def _histories(snapshot: Snapshot, asked: list[_Histories]) -> list[Recalled]:
    if not has_histories(snapshot.generation):
        return [Recalled() for _ in asked]
    rows = iter(
        read_histories(
            snapshot.generation,
            snapshot.reader,
            [userid for one in asked for userid in one.userids],
        )
    )
    return [Recalled(histories=islice(rows, len(one.userids))) for one in asked]


def _popular(snapshot: Snapshot, asked: list[_Popular]) -> list[Recalled]:
    keys = [row_key(one.shopid) if one.shopid else EVERYONE for one in asked]
    found = [Recalled() for _ in asked]
    for one, row, into in zip(
        asked, snapshot.reader.heads(POPULAR_ITEMS, keys), found, strict=True
    ):
        for shopid, itemid, visitors in islice(
            without_fees(entries(row), snapshot.generation), one.limit
        ):
            into.items.add(shopid=shopid, itemid=itemid, score=visitors)
    return found
