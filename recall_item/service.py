"""recall_item: an item's neighbours are the head of its row."""

from collections.abc import Sequence

from hbase_schema.rows import ITEMS, NO_SHOP, entries, row_key
from protos.recall_pb2 import ItemQuery
from protos.recall_pb2_grpc import add_RecallItemServicer_to_server
from recall.service import Neighbours, RecallService, checked_id
from serving.errors import Code, ServiceError
from stores.catalog import Generation
from stores.store import Reader


def key_of(query: ItemQuery, generation: Generation) -> bytes:
    if not query.shopid and generation.summary["has_shops"]:
        raise ServiceError(Code.INVALID_ARGUMENT, "this data has shops, so itemid needs a shopid")
    shop = checked_id("shopid", query.shopid or NO_SHOP)
    return row_key(shop, checked_id("itemid", query.itemid))


def neighbours(reader: Reader, items: Sequence[bytes]) -> list[Neighbours]:
    return list(map(entries, reader.heads(ITEMS, items)))


RECALL_ITEM = RecallService(add_RecallItemServicer_to_server, key_of, neighbours)
