"""One generation's HBase tables. Ids reach HBase only inside escaped keys, never in a filter."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import happybase  # noqa: F401 - importing it makes the module below
from Hbase_thrift import AlreadyExists, BatchMutation, Mutation

from hbase_schema.bulk_load import BulkLoadError, RowFiles, Watcher, bulk_load
from hbase_schema.cells import (
    PACKED_COLUMN,
    PACKED_FAMILY,
    RANKED_FAMILY,
    cells,
    key_from,
    printable_key,
    row_from,
)
from hbase_schema.rows import Row, RowBatch
from hbase_schema.tables import Tables
from stores.errors import StoreError
from stores.hbase_gateway import Connection, Gateway
from stores.pool import WRITE_SECONDS

_ROWS_PER_GET = 1000
_KEYS_PER_SCAN = 5000
_CELLS_PER_PUT = 5000
_FAMILY = {"max_versions": 1, "bloom_filter_type": "ROW", "block_cache_enabled": True}
_HEAD = PACKED_COLUMN.encode()


class HbaseReader:
    def __init__(self, gateway: Gateway, tables: Tables, generation_id: str) -> None:
        self._gateway = gateway
        self._name = partial(tables.name, generation_id)

    def heads(self, table: str, keys: Sequence[bytes]) -> list[bytes]:
        return [stored[_HEAD] if stored else b"" for stored in self._get(table, keys, [_HEAD])]

    def row(self, table: str, key: bytes) -> Row | None:
        return self.rows(table, [key])[0]

    def rows(self, table: str, keys: Sequence[bytes]) -> list[Row | None]:
        found = zip(keys, self._get(table, keys, None), strict=True)
        return [row_from(key, stored) if stored else None for key, stored in found]

    def keys(self, table: str) -> Iterator[bytes]:
        # A scanner would not survive a retry, so each page has one of its own.
        start = b""
        while page := self._gateway.call(partial(self._scan, table, start)):
            yield from map(key_from, page)
            start = page[-1] + b"\0"

    def _get(
        self, table: str, keys: Sequence[bytes], columns: list[bytes] | None
    ) -> list[dict[bytes, bytes] | None]:
        def get(some: list[bytes], hbase: Connection) -> Any:
            return hbase.table(self._name(table)).rows(some, columns)

        wanted = [printable_key(key).encode() for key in keys]
        found: dict[bytes, dict[bytes, bytes]] = {}
        for first in range(0, len(wanted), _ROWS_PER_GET):
            found.update(self._gateway.call(partial(get, wanted[first : first + _ROWS_PER_GET])))
        return list(map(found.get, wanted))

    def _scan(self, table: str, start: bytes, hbase: Connection) -> list[bytes]:
        rows = hbase.table(self._name(table)).scan(
            start, columns=[_HEAD], filter=b"KeyOnlyFilter()", limit=_KEYS_PER_SCAN
        )
        return [key for key, _ in rows]


class HbaseWriter:
    """Takes rows either by `put`, through the gateway, or all at once by `bulk_load`."""

    def __init__(
        self, gateway: Gateway, tables: Tables, generation_id: str, names: Sequence[str], lease: str
    ) -> None:
        self._gateway = gateway
        self._tables = tables
        self._id = generation_id
        self._names = names
        self._lease = lease
        self._created: set[str] = set()
        self._adopted: dict[str, int] | None = None

    def put(self, batch: RowBatch) -> None:
        name = self._create(batch.table)

        def send(mutations: list[Any], hbase: Connection) -> None:
            hbase.client.mutateRows(name, mutations, {})

        for mutations in _mutations(batch):
            self._gateway.call(partial(send, mutations), WRITE_SECONDS)

    def bulk_load(self, rows: RowFiles, watcher: Watcher) -> None:
        try:
            self._adopted = bulk_load(
                rows, self._tables, self._id, self._names, self._lease, watcher
            )
        except BulkLoadError as error:
            advice = "--puts loads through the Thrift gateway instead."
            raise StoreError(f"the bulk load failed: {error}\n{advice}") from None

    def finish(self) -> dict[str, int]:
        if self._adopted is not None:
            return self._adopted
        for table in self._names:
            self._create(table)
        reader = HbaseReader(self._gateway, self._tables, self._id)
        return {table: sum(1 for _ in reader.keys(table)) for table in self._names}

    def _create(self, table: str) -> str:
        name = self._tables.name(self._id, table)

        def create(hbase: Connection) -> None:
            with suppress(AlreadyExists):  # by a try whose reply was lost
                hbase.create_table(name, dict.fromkeys([PACKED_FAMILY, RANKED_FAMILY], _FAMILY))

        if table not in self._created:
            self._gateway.call(create, WRITE_SECONDS)
            self._created.add(table)
        return name


def _mutations(batch: RowBatch) -> Iterator[list[Any]]:
    """A long row may span several calls, since no reader sees it before the last."""
    held, count = [], 0
    for row in map(batch.row, range(len(batch.keys))):
        stored = {PACKED_COLUMN: row.head} if batch.is_opaque else cells(row)
        puts = [Mutation(False, column, value) for column, value in stored.items()]
        for first in range(0, len(puts), _CELLS_PER_PUT):
            some = puts[first : first + _CELLS_PER_PUT]
            held.append(BatchMutation(printable_key(row.key), some))
            if (count := count + len(some)) >= _CELLS_PER_PUT:
                yield held
                held, count = [], 0
    if held:
        yield held
