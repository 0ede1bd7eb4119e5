"""recall_strategy: a query of `session` or `popular`, checked, and handed to that strategy."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import msgspec

from hbase_schema.rows import SEPARATOR, entries, row_key
from hbase_schema.strategies import EVERYONE, POPULAR_ITEMS
from protos.recall_pb2 import Recalled, StrategyQuery
from protos.recall_pb2_grpc import add_RecallStrategyServicer_to_server
from ranking.lists import DEEPEST_LIST, LIST_LENGTH, POPULAR, SESSION, VISIT_CLICKS
from recall.service import RecallService, checked_id, checked_item
from recall_user.session import Session, Visit
from serving.errors import Code, ServiceError
from stores.catalog import Generation
from stores.live import Snapshot


class _Popular(msgspec.Struct, frozen=True, array_like=True, tag=1):
    shopid: str
    limit: int


_decode = msgspec.msgpack.Decoder(Visit | _Popular).decode


def recall_strategy(row_cache_bytes: int) -> RecallService[StrategyQuery]:
    find = partial(_find, Session(row_cache_bytes))
    return RecallService(add_RecallStrategyServicer_to_server, _key_of, find, lambda _: 0)


def _key_of(query: StrategyQuery, generation: Generation) -> bytes:
    """The key is all that the list depends on."""
    if query.strategy not in (SESSION, POPULAR):
        raise ServiceError(Code.INVALID_ARGUMENT, f"strategy must be {SESSION} or {POPULAR}")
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
        (_id(c.shopid, c.itemid, generation), weights.get(c.event.casefold(), 1.0))
        for c in query.recent[-VISIT_CLICKS:]
    ]
    userid = "" if recent else query.userid and checked_id("userid", query.userid)
    item = _id(query.shopid, query.itemid, generation) if query.itemid else b""
    return msgspec.msgpack.encode(Visit(recent, userid, item, limit, query.explain))


def _id(shopid: str, itemid: str, generation: Generation) -> bytes:
    if SEPARATOR in shopid or SEPARATOR in itemid:
        raise ServiceError(Code.INVALID_ARGUMENT, "an id cannot hold a NUL character")
    return SEPARATOR.join(checked_item(shopid, itemid, generation)).encode()


def _find(session: Session, snapshot: Snapshot, keys: Sequence[bytes]) -> list[Recalled]:
    asked = list(map(_decode, keys))
    by_session = iter(session.find(snapshot, [one for one in asked if isinstance(one, Visit)]))
    by_popular = iter(_popular(snapshot, [one for one in asked if isinstance(one, _Popular)]))
    return [next(by_session if isinstance(one, Visit) else by_popular) for one in asked]


def _popular(snapshot: Snapshot, asked: list[_Popular]) -> list[Recalled]:
    keys = [row_key(one.shopid) if one.shopid else EVERYONE for one in asked]
    found = [Recalled() for _ in asked]
    for one, row, into in zip(
        asked, snapshot.reader.heads(POPULAR_ITEMS, keys), found, strict=True
    ):
        for shopid, itemid, visitors in islice(entries(row), one.limit):
            into.items.add(shopid=shopid, itemid=itemid, score=visitors)
    return found
