"""recall_user: the neighbours of a user's most clicked items, merged."""

from collections.abc import Sequence

from hbase_schema.rows import ITEMS, USERS, entries, ids_in, row_key
from hbase_schema.strategies import top_clicks
from protos.recall_pb2 import Recalled, UserQuery
from protos.recall_pb2_grpc import add_RecallUserServicer_to_server
from tinyrec.ranking.lists import merge_by_highest_degree
from tinyrec.serving.recall_service import RecallService, by_degree, checked_id
from tinyrec.storage.stores.live_generation import Snapshot

_EXPLAINED = b"\xff"
"""Ends the key of a list with reasons. No id ends in this byte."""


def key_of(query: UserQuery, snapshot: Snapshot) -> bytes:
    key = row_key(snapshot.unless_forgotten(checked_id("userid", query.userid)))
    return key + _EXPLAINED if query.explain else key


def find(snapshot: Snapshot, keys: Sequence[bytes]) -> list[Recalled]:
    """Two reads, however many users.

    Heads are enough: what lies past the head of one row has 50 items ahead of it in the merge too.
    """
    clicked = [
        [row_key(shop, item) for shop, item, _ in top_clicks(head)]
        for head in snapshot.reader.heads(USERS, [key.removesuffix(_EXPLAINED) for key in keys])
    ]
    items = list({item for top in clicked for item in top})
    heads = dict(zip(items, snapshot.reader.heads(ITEMS, items), strict=True))
    found = [
        by_degree(merge_by_highest_degree(heads[item] for item in top), snapshot.generation)
        for top in clicked
    ]
    for key, top, recalled in zip(keys, clicked, found, strict=True):
        if key.endswith(_EXPLAINED):
            _add_reasons(recalled, {item: heads[item] for item in top})
    return found


def _add_reasons(recalled: Recalled, heads: dict[bytes, bytes]) -> None:
    """Name the most clicked item that has each neighbour at its highest degree."""
    origins = {entry: item for item in reversed(heads) for entry in entries(heads[item])}
    for one in recalled.items:
        one.reason.shopid, one.reason.itemid = ids_in(origins[one.shopid, one.itemid, one.degree])
    recalled.made_from = len(heads)


RECALL_USER = RecallService(add_RecallUserServicer_to_server, key_of, find)
