"""HBase through its Thrift gateway: a table of catalogs, and tables for each generation."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from hbase_schema.rows import row_key
from hbase_schema.tables import Tables
from stores.catalog import Catalog, Generation
from stores.hbase_catalog import HbaseCatalog
from stores.hbase_gateway import Connection, Gateway
from stores.hbase_rows import HbaseReader, HbaseWriter
from stores.pool import WRITE_SECONDS


class HbaseStore:
    local_folder = None

    def __init__(self, host: str, port: int, prefix: str) -> None:
        self._gateway = gateway = Gateway(host, port)
        self._prefix = prefix
        self._catalog = cache(lambda dataset: HbaseCatalog(gateway, Tables(prefix, dataset)))

    def __str__(self) -> str:
        return f"{self._gateway}/{self._prefix}"

    def catalog(self, dataset: str) -> Catalog:
        return self._catalog(dataset).read()

    def update_catalog(self, dataset: str, change: Callable[[Catalog], Catalog]) -> Catalog:
        return self._catalog(dataset).update(change)

    def build_lock(self, dataset: str, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
        return self._catalog(dataset).lock(on_wait)

    def create(
        self, dataset: str, generation_id: str, tables: Sequence[str]
    ) -> AbstractContextManager[HbaseWriter]:
        names, lease = Tables(self._prefix, dataset), self._catalog(dataset).lease
        assert lease, "only the holder of the build lock may write"
        return nullcontext(HbaseWriter(self._gateway, names, generation_id, tables, lease))

    def open(self, generation: Generation) -> HbaseReader:
        tables = Tables(self._prefix, generation.dataset)
        reader = HbaseReader(self._gateway, tables, generation.id, generation.layout > 1)
        # A server moves only to tables that answer, and its first request need not find them.
        for table in generation.rows:
            reader.heads(table, [row_key("")])
        return reader

    def stored_ids(self, dataset: str) -> list[str]:
        return sorted(set(self._gateway.call(lambda hbase: self._stored(hbase, dataset)).values()))

    def drop(self, dataset: str, generation_id: str) -> None:
        def delete(hbase: Connection) -> None:
            for name, owner in self._stored(hbase, dataset).items():
                if owner == generation_id:
                    hbase.delete_table(name, disable=True)

        # This write proves that the lease still holds, and voids any earlier one still on its way.
        if not self.update_catalog(dataset, lambda catalog: catalog).find(generation_id):
            self._gateway.call(delete, WRITE_SECONDS)

    def _stored(self, hbase: Connection, dataset: str) -> dict[str, str]:
        """Each of the data set's tables, and its generation."""
        tables, names = Tables(self._prefix, dataset), map(bytes.decode, hbase.tables())
        return {name: owner for name in names if (owner := tables.generation_of(name))}
