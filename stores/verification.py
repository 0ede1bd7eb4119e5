"""Checks that a stored generation is whole, and the rollback that depends on them."""

from stores.catalog import LAYOUT, Generation
from stores.errors import DamagedError, StoreError, command
from stores.store import Reader, Store


def check_format(generation: Generation, newest_format: int) -> None:
    if generation.format > newest_format or generation.layout > LAYOUT:
        raise StoreError(f"a later tinyrec built generation {generation.id}; upgrade")


def check_rows(generation: Generation, reader: Reader) -> None:
    """Read every table through. Raise StoreError if a row is damaged or missing."""
    for table in generation.rows:
        check_count(generation, table, reader.checked_count(table))


def check_count(generation: Generation, table: str, found: int) -> None:
    if found != (built := generation.rows[table]):
        raise DamagedError(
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
