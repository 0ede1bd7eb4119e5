"""recall_user: the neighbours of a user's most clicked items, merged."""

from collections.abc import Sequence

from hbase_schema.rows import ITEMS, USERS, entries, row_key
from protos.recall_pb2 import UserQuery
from protos.recall_pb2_grpc import add_RecallUserServicer_to_server
from ranking.lists import merge_by_highest_degree
from recall.service import Neighbours, RecallService, checked_id
from stores.catalog import Generation
from stores.store import Reader


def key_of(query: UserQuery, _: Generation) -> bytes:
    return row_key(checked_id("userid", query.userid))


def neighbours(reader: Reader, users: Sequence[bytes]) -> list[Neighbours]:
    """Two reads, however many users.

    Heads are enough: what lies past the head of one row has 50 items ahead of it in the merge too.
    """
    clicked = [
        [row_key(shop, item) for shop, item, _ in entries(head)]
        for head in reader.heads(USERS, users)
    ]
    items = list({item for top in clicked for item in top})
    heads = dict(zip(items, reader.heads(ITEMS, items), strict=True))
    return [merge_by_highest_degree(entries(heads[item]) for item in top) for top in clicked]


RECALL_USER = RecallService(add_RecallUserServicer_to_server, key_of, neighbours)
