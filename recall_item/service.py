"""recall_item: each list is the head of one row, that of an item or of a shop."""

from collections import defaultdict
from collections.abc import Sequence

from hbase_schema.rows import ITEMS, entries, row_key
from hbase_schema.strategies import BOUGHT_AFTER, LEARNED, MILLION, ORDERED_WITH, trending_key
from protos.recall_pb2 import ItemQuery, Reason, Recalled
from protos.recall_pb2_grpc import add_RecallItemServicer_to_server
from tinyrec.ranking.lists import BOUGHT_TOGETHER, TRENDING, VIEWED_THEN_BOUGHT
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.recall_service import (
    RecallService,
    by_degree,
    check_built,
    checked_id,
    checked_item,
)
from tinyrec.storage.stores.live_generation import Snapshot

_TABLES = {
    "": ITEMS,
    BOUGHT_TOGETHER: ORDERED_WITH,
    VIEWED_THEN_BOUGHT: BOUGHT_AFTER,
    TRENDING: LEARNED,
}
_MARKS = {strategy: bytes([number]) for number, strategy in enumerate(_TABLES)}
_TABLE_OF_MARK = list(_TABLES.values())


def key_of(query: ItemQuery, snapshot: Snapshot) -> bytes:
    """A byte for the table, and then the row's key."""
    if strategy := query.strategy:
        if strategy not in _MARKS:
            message = f"strategy must be empty, or one of {', '.join(filter(None, _MARKS))}"
            raise ServiceError(Code.INVALID_ARGUMENT, message)
        check_built(strategy, snapshot.generation)
    if strategy == TRENDING:
        return _MARKS[strategy] + trending_key(query.shopid and checked_id("shopid", query.shopid))
    return _MARKS[strategy] + row_key(
        *checked_item(query.shopid, query.itemid, snapshot.generation)
    )


def find(snapshot: Snapshot, keys: Sequence[bytes]) -> list[Recalled]:
    by_table, found = defaultdict[str, list[bytes]](list), dict[bytes, Recalled]()
    for key in keys:
        by_table[_TABLE_OF_MARK[key[0]]].append(key)
    for table, own in by_table.items():
        for key, head in zip(own, snapshot.reader.heads(table, [k[1:] for k in own]), strict=True):
            found[key] = (
                by_degree(entries(head), snapshot.generation)
                if table == ITEMS
                else _by_score(head, table)
            )
    return [found[key] for key in keys]


def _by_score(head: bytes, table: str) -> Recalled:
    recalled = Recalled()
    for shopid, itemid, score in entries(head):
        entry = recalled.items.add(shopid=shopid, itemid=itemid, score=score / MILLION)
        if table == ORDERED_WITH:
            entry.reason.kind = Reason.OFTEN_BOUGHT_WITH if score % 2 else Reason.BOUGHT_WITH
    return recalled


def _min_degree(query: ItemQuery) -> int:
    return 0 if query.strategy else query.min_degree


RECALL_ITEM = RecallService(add_RecallItemServicer_to_server, key_of, find, _min_degree)
