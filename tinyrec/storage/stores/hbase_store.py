"""HBase through its Thrift gateway: a table of catalogs, and tables for each generation.

A data set's catalog and its build lock are one cell, which changes by compare-and-set.
HBase cannot tell when a client dies, so the lock is a lease that its holder keeps renewing. With
both in one cell, a builder that lost the lease cannot move the pointer, however late its write
arrives. No clocks are compared: a waiter takes over after itself watching the lease stand still.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache

import happybase  # noqa: F401 - importing it makes the module below
import msgspec
from Hbase_thrift import AlreadyExists, Mutation
from msgspec.structs import replace

from hbase_schema.layout import CATALOG_COLUMN, CATALOG_FAMILY, Tables
from hbase_schema.rows import row_key
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.generations import Generation, Generations, check_version
from tinyrec.storage.stores.hbase_gateway import Gateway, ThriftConnection
from tinyrec.storage.stores.hbase_rows import HbaseReader, HbaseWriter
from tinyrec.storage.stores.pool import WRITE_SECONDS
from tinyrec.storage.stores.store import within

LEASE_SECONDS = 20.0

_VERSION = 1
_RENEWALS_PER_LEASE = 5
_WAITER_POLL_SECONDS = 0.25


class _State(msgspec.Struct, frozen=True):
    version: int
    catalog: msgspec.Raw
    holder: str | None = None
    renewals: int = 0
    write_id: str = ""
    """Lets a writer whose reply was lost see that its write went in."""


class HbaseCatalog:
    def __init__(self, gateway: Gateway, tables: Tables) -> None:
        self._gateway = gateway
        self._table = tables.catalog
        self._row = tables.dataset.encode()
        self._exists = False
        self._writing = threading.Lock()
        self._local = threading.local()

    @property
    def lease(self) -> str | None:
        """The lease that the calling thread took, though it may have been lost since."""
        return getattr(self._local, "lease", None)

    def read(self) -> Generations:
        return _catalog_of(self._decode(self._gateway.call(self._get)))

    def update(self, change: Callable[[Generations], Generations]) -> Generations:
        def apply(state: _State) -> _State:
            if self.lease and state.holder != self.lease:
                raise StoreError(
                    f"{self._gateway}: this build lost touch with the store for over "
                    f"{LEASE_SECONDS:g} s, and another took over. It has changed nothing"
                )
            return replace(state, catalog=_raw(change(_catalog_of(state))))

        return _catalog_of(self._change(apply))

    @contextmanager
    def lock(self, on_wait: Callable[[], None]) -> Iterator[None]:
        lease = secrets.token_hex(8)
        self._acquire(lease, on_wait)
        self._local.lease, released = lease, threading.Event()
        threading.Thread(target=self._keep_renewing, args=(lease, released), daemon=True).start()
        try:
            yield
        finally:
            released.set()
            self._local.lease = None
            with suppress(StoreError), within(5):  # it runs out by itself
                self._change(lambda s: replace(s, holder=None) if s.holder == lease else s)

    def _acquire(self, lease: str, on_wait: Callable[[], None]) -> None:
        watched, since = None, 0.0

        def take(state: _State) -> _State:
            nonlocal watched, since
            if (state.holder, state.renewals) != watched:
                watched, since = (state.holder, state.renewals), time.monotonic()
            is_free = state.holder is None or time.monotonic() - since > LEASE_SECONDS
            return replace(state, holder=lease) if is_free else state

        if self._change(take).holder != lease:
            on_wait()
            while self._change(take).holder != lease:
                time.sleep(_WAITER_POLL_SECONDS)

    def _keep_renewing(self, lease: str, released: threading.Event) -> None:
        def renew(state: _State) -> _State:
            return replace(state, renewals=state.renewals + 1) if state.holder == lease else state

        while not released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with suppress(StoreError), within(LEASE_SECONDS / 2):
                self._change(renew)

    def _change(self, change: Callable[[_State], _State]) -> _State:
        """Nothing is written if `change` returns the very state it was given."""
        write_id = secrets.token_hex(8)

        def attempt(hbase: ThriftConnection) -> _State:
            while (state := self._decode(stored := self._get(hbase))).write_id != write_id:
                if (changed := change(state)) is state:
                    break
                self._create(hbase)
                value = msgspec.json.encode(replace(changed, write_id=write_id))
                put = Mutation(column=CATALOG_COLUMN, value=value)
                if hbase.client.checkAndPut(self._table, self._row, CATALOG_COLUMN, stored, put):
                    return changed
            return state

        # Or this process's own renewal could hide a write that is being retried.
        with self._writing:
            return self._gateway.call(attempt, WRITE_SECONDS)

    def _get(self, hbase: ThriftConnection) -> bytes | None:
        self._exists = self._exists or self._table.encode() in hbase.tables()
        cells = hbase.table(self._table).row(self._row, [CATALOG_COLUMN]) if self._exists else {}
        return next(iter(cells.values()), None)

    def _create(self, hbase: ThriftConnection) -> None:
        if not self._exists:
            family = {"max_versions": 1, "in_memory": True, "block_cache_enabled": True}
            with suppress(AlreadyExists):
                hbase.create_table(self._table, {CATALOG_FAMILY: family})

    def _decode(self, stored: bytes | None) -> _State:
        if stored is None:
            return _State(_VERSION, _raw(Generations()))
        try:
            check_version(stored, _VERSION)
            return msgspec.json.decode(stored, type=_State)
        except msgspec.DecodeError as error:
            raise StoreError(f"{self._gateway}: {self._table} is damaged: {error}") from None


def _catalog_of(state: _State) -> Generations:
    return Generations.decode(bytes(state.catalog).decode())


def _raw(catalog: Generations) -> msgspec.Raw:
    return msgspec.Raw(catalog.encode().encode())


class HbaseStore:
    local_folder = None

    def __init__(self, host: str, port: int, prefix: str) -> None:
        self._gateway = gateway = Gateway(host, port)
        self._prefix = prefix
        self._catalog = cache(lambda dataset: HbaseCatalog(gateway, Tables(prefix, dataset)))

    def __str__(self) -> str:
        return f"{self._gateway}/{self._prefix}"

    def catalog(self, dataset: str) -> Generations:
        return self._catalog(dataset).read()

    def update_catalog(
        self, dataset: str, change: Callable[[Generations], Generations]
    ) -> Generations:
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
        def delete(hbase: ThriftConnection) -> None:
            for name, owner in self._stored(hbase, dataset).items():
                if owner == generation_id:
                    hbase.delete_table(name, disable=True)

        # This write proves that the lease still holds, and voids any earlier one still on its way.
        if not self.update_catalog(dataset, lambda catalog: catalog).find(generation_id):
            self._gateway.call(delete, WRITE_SECONDS)

    def _stored(self, hbase: ThriftConnection, dataset: str) -> dict[str, str]:
        """Each of the data set's tables, and its generation."""
        tables, names = Tables(self._prefix, dataset), map(bytes.decode, hbase.tables())
        return {name: owner for name in names if (owner := tables.generation_of(name))}
