"""One generation's HBase tables. Ids reach HBase only inside escaped keys, never in a filter.

Each row has checksums of its own. When a block fails HBase's checksum, HBase reads it again and
leaves the check to the file system. HDFS makes one, but plain files do not.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import happybase  # noqa: F401 - importing it makes the module below
from Hbase_thrift import AlreadyExists, BatchMutation, Mutation

from hbase_schema.bulk_load import BulkLoadError, RowFiles, Watcher, bulk_load
from hbase_schema.layout import (
    CHECKSUM_COLUMN,
    PACKED_COLUMN,
    PACKED_FAMILY,
    RANKED_FAMILY,
    Tables,
    cells,
    checksums,
    head_checksum,
    key_from,
    printable_key,
    row_from,
)
from hbase_schema.rows import Row, RowBatch
from tinyrec.storage.stores.errors import DamagedGenerationError, StoreError
from tinyrec.storage.stores.hbase_gateway import Gateway, ThriftConnection
from tinyrec.storage.stores.pool import WRITE_SECONDS

_ROWS_PER_GET = 1000
_KEYS_PER_SCAN = 5000
_HEADS_PER_SCAN = 1000
_CELLS_PER_PUT = 5000
_FAMILY = {"max_versions": 1, "bloom_filter_type": "ROW", "block_cache_enabled": True}
_HEAD, _CHECKSUMS = PACKED_COLUMN.encode(), CHECKSUM_COLUMN.encode()
_HEAD_AND_CHECKSUMS = PACKED_FAMILY.encode()  # HBase would seek to each column that is named

_Cells = dict[bytes, bytes]


class HbaseReader:
    def __init__(
        self, gateway: Gateway, tables: Tables, generation_id: str, has_checksums: bool
    ) -> None:
        self._gateway = gateway
        self._name = partial(tables.name, generation_id)
        self._has_checksums = has_checksums

    def heads(self, table: str, keys: Sequence[bytes]) -> list[bytes]:
        found = self._get(table, keys, [_HEAD_AND_CHECKSUMS])
        return [stored[_HEAD] if stored else b"" for stored in found]

    def row(self, table: str, key: bytes) -> Row | None:
        return self.rows(table, [key])[0]

    def rows(self, table: str, keys: Sequence[bytes]) -> list[Row | None]:
        found = zip(keys, self._get(table, keys, None), strict=True)
        return [self._row_from(table, key, stored) if stored else None for key, stored in found]

    def keys(self, table: str) -> Iterator[bytes]:
        only_keys = {"columns": [_HEAD], "filter": b"KeyOnlyFilter()", "limit": _KEYS_PER_SCAN}
        for printable, _ in self._scan(table, only_keys):
            try:
                yield key_from(printable)
            except ValueError:
                raise self._damage(table, printable) from None

    def checked_count(self, table: str) -> int:
        """It reads the heads, which are all that servers do."""
        count, heads = 0, {"columns": [_HEAD, _CHECKSUMS], "limit": _HEADS_PER_SCAN}
        for printable, stored in self._scan(table, heads):
            self._check_head(table, printable, stored)
            count += 1
        return count

    def _get(
        self, table: str, keys: Sequence[bytes], columns: list[bytes] | None
    ) -> list[_Cells | None]:
        def get(some: list[bytes], hbase: ThriftConnection) -> Any:
            return hbase.table(self._name(table)).rows(some, columns)

        wanted = [printable_key(key).encode() for key in keys]
        found: dict[bytes, _Cells] = {}
        for first in range(0, len(wanted), _ROWS_PER_GET):
            found.update(self._gateway.call(partial(get, wanted[first : first + _ROWS_PER_GET])))
        for printable, stored in found.items():
            self._check_head(table, printable, stored)
        return list(map(found.get, wanted))

    def _scan(self, table: str, options: dict[str, Any]) -> Iterator[tuple[bytes, _Cells]]:
        # A scanner would not survive a retry, so each page has one of its own.
        def page_from(start: bytes, hbase: ThriftConnection) -> list[tuple[bytes, _Cells]]:
            return list(hbase.table(self._name(table)).scan(start, **options))

        start = b""
        while page := self._gateway.call(partial(page_from, start)):
            if (last := page[-1][0]) < start:  # or the scan would never end
                raise self._damage(table, last)
            yield from page
            start = last + b"\0"

    def _check_head(self, table: str, printable: bytes, stored: _Cells) -> None:
        if _HEAD not in stored or (
            self._has_checksums
            and not stored.get(_CHECKSUMS, b"").startswith(head_checksum(printable, stored[_HEAD]))
        ):
            raise self._damage(table, printable)

    def _row_from(self, table: str, key: bytes, stored: _Cells) -> Row:
        with suppress(IndexError):  # from a column whose name is damaged
            row = row_from(key, stored)
            if not self._has_checksums or stored[_CHECKSUMS] == checksums(row):
                return row
        raise self._damage(table, printable_key(key).encode())

    def _damage(self, table: str, printable: bytes) -> DamagedGenerationError:
        """A key may be a user's id, so only its hash is named."""
        bucket = printable[:4].decode(errors="replace")
        return DamagedGenerationError(
            f"{self._gateway}: {self._name(table)} is damaged: a row whose key begins with "
            f"{bucket!r} is not as it was written"
        )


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

        def send(mutations: list[Any], hbase: ThriftConnection) -> None:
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
        reader = HbaseReader(self._gateway, self._tables, self._id, has_checksums=True)
        return {table: sum(1 for _ in reader.keys(table)) for table in self._names}

    def _create(self, table: str) -> str:
        name = self._tables.name(self._id, table)

        def create(hbase: ThriftConnection) -> None:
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
        stored[CHECKSUM_COLUMN] = checksums(row)
        puts = [Mutation(False, column, value) for column, value in stored.items()]
        for first in range(0, len(puts), _CELLS_PER_PUT):
            some = puts[first : first + _CELLS_PER_PUT]
            held.append(BatchMutation(printable_key(row.key), some))
            if (count := count + len(some)) >= _CELLS_PER_PUT:
                yield held
                held, count = [], 0
    if held:
        yield held
