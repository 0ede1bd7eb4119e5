"""How the commands that hide items or describe them fit a file to what tinyrec has already."""

from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.items import ShopCheck, ids_of_variants
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli.output import note
from tinyrec_app.known_ids import has_any_item
from tinyrec_app.product_loads import check_shops


def shop_check(store_url: str, database_url: str, new_shops: bool) -> ShopCheck:
    return lambda shops: (
        not new_shops and check_shops(store_url, parse_url(database_url), shops, note)
    )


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
