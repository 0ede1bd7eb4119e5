"""How the commands that hide items or describe them fit a file to what tinyrec has already."""

from contextlib import closing

from tinyrec.catalog.stored_catalog import read_items, read_state
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.items import NamedShops, ShopCheck, ids_of_variants
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli.output import note
from tinyrec_app.known_ids import has_any_item, stand_for_every_shop

_TRIED = 1000


def shop_check(store_url: str, database_url: str, new_shops: bool) -> ShopCheck:
    def check(shops: NamedShops) -> bool:
        if new_shops:
            return False
        if is_every := stand_for_every_shop(open_store(store_url), parse_url(database_url), shops):
            note("The data has no shops, so the file's one store stands for every shop.")
        return is_every

    return check


def by_known_ids(files: GivenFiles, store_url: str, database_url: str) -> GivenFiles:
    """An export of products is read by its variants if the build or the sales know only those."""
    if not (found := ids_of_variants(files)):
        return files
    store, url = open_store(store_url), parse_url(database_url)
    if has_any_item(store, url, found.products):
        return files
    if has_any_item(store, url, found.variants):
        note(f"The build or the sales name these items by {found.column}, so that is the item.")
        return files.with_columns(files.options.columns | {"item": found.column})
    note(f"Orders name each variant. For an item for each, give --columns 'item={found.column}'.")
    return files


def as_in_catalog(files: GivenFiles, database_url: str) -> GivenFiles:
    """An export of products is read by its variants if the catalog has an item for each."""
    if not (found := ids_of_variants(files)):
        return files
    with closing(Database(parse_url(database_url))) as database:
        if not read_state(database).rows:
            return files
        with database.reading() as connection:
            known = read_items(connection, found.variants[:: len(found.variants) // _TRIED + 1])
    if not any(one.group and not one.alias_of for one in known.values()):
        return files
    note(f"The catalog has an item for each {found.column}, so that is the item.")
    return files.with_columns(files.options.columns | {"item": found.column})
