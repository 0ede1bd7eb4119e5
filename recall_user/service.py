"""recall_user: the neighbours of a user's most clicked items, merged."""

from collections.abc import Sequence

from hbase_schema.rows import ITEMS, USERS, row_key, unpack
from protos.recall_pb2 import UserQuery
from protos.recall_pb2_grpc import add_RecallUserServicer_to_server
from ranking.lists import merge_by_highest_degree
from recall.front import Neighbours, RecallService, checked_id
from stores.catalog import Generation
from stores.store import Reader


def key_of(query: UserQuery, _: Generation) -> bytes:
    return row_key(checked_id("userid", query.userid))


def neighbours(reader: Reader, users: Sequence[bytes]) -> list[Neighbours]:
    """Two reads, however many users.

    Heads are enough: what lies past the head of one row has 50 items ahead of it in the merge too.
    """
    clicked = [
        [row_key(shop, item) for shop, item, _ in unpack(head)]
        for head in reader.heads(USERS, users)
    ]
    items = list({item for top in clicked for item in top})
    heads = dict(zip(items, reader.heads(ITEMS, items), strict=True))
    return [merge_by_highest_degree(unpack(heads[item]) for item in top) for top in clicked]


RECALL_USER = RecallService(
    "tinyrec.v1.RecallUser", add_RecallUserServicer_to_server, key_of, neighbours
)
