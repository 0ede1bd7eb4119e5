"""The life of a generation, the same in every store: write, verify, go live, roll back, prune."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from hbase_schema.bulk_load import RowFiles, Watcher
from hbase_schema.rows import RowBatch
from tinyrec.storage.stores.errors import DamagedGenerationError, StoreError, command
from tinyrec.storage.stores.generations import LAYOUT, Generation
from tinyrec.storage.stores.store import (
    BulkWriter,
    GenerationReader,
    GenerationWriter,
    Store,
    within,
)

_TIDYING_SECONDS = 30


class Draft:
    """A generation that no reader can see until it is published."""

    def __init__(
        self, store: Store, dataset: str, generation_id: str, writer: GenerationWriter
    ) -> None:
        self._store = store
        self._dataset = dataset
        self._id = generation_id
        self._writer = writer
        self._rows: Counter[str] = Counter()

    def put(self, batch: RowBatch) -> None:
        self._writer.put(batch)
        self._rows[batch.table] += len(batch.keys)

    @property
    def rows(self) -> dict[str, int]:
        """How many have been put, by table."""
        return dict(self._rows)

    @property
    def can_bulk_load(self) -> bool:
        return isinstance(self._writer, BulkWriter)

    def bulk_load(self, files: RowFiles, watcher: Watcher) -> None:
        assert isinstance(self._writer, BulkWriter)
        self._writer.bulk_load(files, watcher)

    def expect(self, rows: dict[str, int]) -> None:
        """Hold the store to counts made elsewhere, in place of those of the batches put."""
        self._rows = Counter(rows)

    def publish(
        self,
        row_format: int,
        summary: dict[str, Any],
        settings: dict[str, Any],
        largest_earlier: int = 0,
    ) -> str:
        """Make the generation live, and return its id."""
        stored = self._finish()
        generation = Generation(
            id=self._id,
            dataset=self._dataset,
            format=row_format,
            layout=LAYOUT,
            built_at=datetime.now(UTC).replace(microsecond=0),
            rows=stored,
            summary=summary,
            settings=settings,
            largest_earlier=largest_earlier,
        )
        self._store.update_catalog(self._dataset, lambda catalog: catalog.with_live(generation))
        return self._id

    def finish_as_copy(self, original: Generation) -> Generation:
        """Make the rows durable. They are dropped unless the caller lists what is returned."""
        self.expect(original.rows)
        self._finish()
        return replace(original, id=self._id, layout=LAYOUT)

    def _finish(self) -> dict[str, int]:
        stored = self._writer.finish()
        if Counter(stored) != self._rows:
            raise StoreError(f"the store holds {stored} rows, but was given {dict(self._rows)}")
        return stored


@contextmanager
def new_generation(
    store: Store,
    dataset: str,
    tables: Sequence[str],
    on_wait: Callable[[], None],
    wanted_id: str = "",
) -> Iterator[Draft]:
    """Builds take turns. A draft left unpublished is dropped, by the next build if need be.

    The draft has the `wanted_id`, unless the store has a generation of that id already.
    """
    with store.build_lock(dataset, on_wait):
        _drop_unlisted(store, dataset)
        generation_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        if wanted_id and not store.catalog(dataset).find(wanted_id):
            generation_id = wanted_id
        try:
            with store.create(dataset, generation_id, tables) as writer:
                yield Draft(store, dataset, generation_id, writer)
        finally:
            # A failure here must hide neither the build's own error nor its success.
            with suppress(StoreError), within(_TIDYING_SECONDS):
                _drop_unlisted(store, dataset)


def _drop_unlisted(store: Store, dataset: str) -> None:
    catalog = store.catalog(dataset)
    for generation_id in store.stored_ids(dataset):
        if not catalog.find(generation_id):
            store.drop(dataset, generation_id)


def check_format(generation: Generation, newest_format: int) -> None:
    if generation.format > newest_format or generation.layout > LAYOUT:
        raise StoreError(f"a later tinyrec built generation {generation.id}; upgrade")


def check_rows(generation: Generation, reader: GenerationReader) -> None:
    """Read every table through. Raise StoreError if a row is damaged or missing."""
    for table in generation.rows:
        check_count(generation, table, reader.checked_count(table))


def check_count(generation: Generation, table: str, found: int) -> None:
    if found != (built := generation.rows[table]):
        raise DamagedGenerationError(
            f"generation {generation.id} is damaged: {table} has {found:,} rows, and was built "
            f"with {built:,}"
        )


def make_live_again(store: Store, generation: Generation, newest_format: int) -> str:
    """Point at a stored generation, if it can be read whole. Return its id."""
    try:
        check_format(generation, newest_format)
        check_rows(generation, store.open(generation))
    except StoreError as error:
        listing = command(generation.dataset, "generations")
        raise StoreError(
            f"generation {generation.id} cannot be read whole, so nothing has changed: {error}. "
            f"Build again, or give --to another that `{listing}` lists"
        ) from None
    store.update_catalog(generation.dataset, lambda catalog: catalog.rolled_back(generation.id))
    return generation.id
