"""recall_strategy: a query of `session` or `popular`, checked, and handed to that strategy."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import msgspec

from hbase_schema.histories import unpack_history
from hbase_schema.rows import SEPARATOR, entries, row_key
from hbase_schema.strategies import EVERYONE, PLAIN_WEIGHT, POPULAR_ITEMS
from protos.recall_pb2 import Recalled, StrategyQuery
from protos.recall_pb2_grpc import add_RecallStrategyServicer_to_server
from recall_user.session import Session, Visit
from tinyrec.people.built_history import has_histories, read_histories
from tinyrec.ranking.lists import (
    CLICKED,
    DEEPEST_LIST,
    HISTORY,
    LIST_LENGTH,
    POPULAR,
    SESSION,
    VISIT_CLICKS,
)
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.recall_service import RecallService, checked_id, checked_item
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
_decode = msgspec.msgpack.Decoder(Visit | _Popular | _Clicked | _Histories).decode


def recall_strategy(row_cache_bytes: int) -> RecallService[StrategyQuery]:
    find = partial(_find, Session(row_cache_bytes))
    return RecallService(add_RecallStrategyServicer_to_server, _key_of, find, lambda _: 0)


def _key_of(query: StrategyQuery, snapshot: Snapshot) -> bytes:
    """The key is all that the list depends on."""
    generation = snapshot.generation
    if query.strategy == CLICKED:
        return msgspec.msgpack.encode(_Clicked(_user(query.userid, snapshot)))
    if query.strategy == HISTORY:
        if len(query.people) > _MOST_PEOPLE:
            raise ServiceError(Code.INVALID_ARGUMENT, f"at most {_MOST_PEOPLE} people")
        return msgspec.msgpack.encode(_Histories([_user(one, snapshot) for one in query.people]))
    if query.strategy not in (SESSION, POPULAR):
        message = f"strategy must be {SESSION} or {POPULAR}, or else {CLICKED} or {HISTORY}"
        raise ServiceError(Code.INVALID_ARGUMENT, message)
    if query.strategy not in generation.summary.get("strategies", ()):
        raise ServiceError(
            Code.NOT_BUILT,
            f"the live generation was built without {query.strategy}; run `tinyrec build` again",
        )
    limit = min(query.limit or LIST_LENGTH, DEEPEST_LIST)
    if query.strategy == POPULAR:
        shopid = query.shopid and checked_id("shopid", query.shopid)
        return msgspec.msgpack.encode(_Popular(shopid, limit))
    if generation.summary["has_shops"] and not all(click.shopid for click in query.recent):
        raise ServiceError(
            Code.INVALID_ARGUMENT, "this data has shops, so recent must be SHOP:ITEM"
        )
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


def _user(userid: str, snapshot: Snapshot) -> str:
    return snapshot.unless_forgotten(checked_id("userid", userid))


def _id(shopid: str, itemid: str, generation: Generation) -> bytes:
    if SEPARATOR in shopid or SEPARATOR in itemid:
        raise ServiceError(Code.INVALID_ARGUMENT, "an id cannot hold a NUL character")
    return SEPARATOR.join(checked_item(shopid, itemid, generation)).encode()


def _find(session: Session, snapshot: Snapshot, keys: Sequence[bytes]) -> list[Recalled]:
    asked = list(map(_decode, keys))
    finders: dict[type, Callable[[Snapshot, Any], list[Recalled]]]
    finders = {Visit: session.find, _Popular: _popular, _Clicked: _clicked, _Histories: _histories}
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
        for shopid, itemid, visitors in islice(entries(row), one.limit):
            into.items.add(shopid=shopid, itemid=itemid, score=visitors)
    return found
