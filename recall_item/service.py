"""recall_item: an item's neighbours are the head of its row."""

from collections.abc import Sequence

from hbase_schema.rows import ITEMS, entries, row_key
from protos.recall_pb2 import ItemQuery, Recalled
from protos.recall_pb2_grpc import add_RecallItemServicer_to_server
from tinyrec.serving.recall_service import RecallService, by_degree, checked_item
from tinyrec.storage.stores.live_generation import Snapshot


def key_of(query: ItemQuery, snapshot: Snapshot) -> bytes:
    return row_key(*checked_item(query.shopid, query.itemid, snapshot.generation))


def find(snapshot: Snapshot, items: Sequence[bytes]) -> list[Recalled]:
    return [by_degree(entries(head)) for head in snapshot.reader.heads(ITEMS, items)]


RECALL_ITEM = RecallService(add_RecallItemServicer_to_server, key_of, find)
