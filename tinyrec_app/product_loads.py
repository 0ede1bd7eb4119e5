"""A load of products, with its checks against the build, the sales and the slots.

The commands and the console's upload both run this.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mixer.parameters import slot_criteria
from tinyrec.catalog.disk_copy import CatalogCopy
from tinyrec.catalog.file_loads import LoadedItems, load_items
from tinyrec.catalog.product_files import AskedAttributes, ProductFiles
from tinyrec.catalog.schema import attribute_name
from tinyrec.catalog.stored_catalog import read_items, read_state
from tinyrec.readers.errors import InputError
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.items import NamedShops, ids_of_variants
from tinyrec.readers.progress import Progress
from tinyrec.rules.stored_rules import read_rulebook
from tinyrec.serving.errors import ServiceError
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import DEFAULT_FOLDER, Url
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.known_ids import stand_for_every_shop

_VARIANTS_TRIED = 1000


@dataclass(frozen=True, kw_only=True)
class ProductLoad:
    store_url: str = field(repr=False)
    is_whole: bool
    min_share: float
    attributes: AskedAttributes
    new_shops: bool
    currency: str
    public: Sequence[str] = ()

    def read(self, files: GivenFiles, database: Database) -> ProductFiles:
        """It stores nothing."""
        _check_slots_fit(self.attributes, database)
        files = as_in_catalog(files, database)
        products = ProductFiles(files, asked=self.attributes, are_whole=self.is_whole)
        if not self.new_shops and check_shops(
            self.store_url, database.url, products.shops, files.note
        ):
            products.hold_in_every_shop()
        return products

    def store(self, files: GivenFiles, products: ProductFiles, database: Database) -> LoadedItems:
        return load_items(
            files,
            products,
            database,
            is_whole=self.is_whole,
            min_share=self.min_share,
            currency=self.currency,
            public=self.public,
        )


def check_shops(store_url: str, url: Url, shops: NamedShops, note: Callable[[str], None]) -> bool:
    """Whether they stand for every shop. It raises InputError if they can match nothing."""
    if is_every := stand_for_every_shop(open_store(store_url), url, shops):
        note("The data has no shops, so the file's one store stands for every shop.")
    return is_every


def as_in_catalog(files: GivenFiles, database: Database) -> GivenFiles:
    """An export of products is read by its variants if the catalog has an item for each."""
    if not (found := ids_of_variants(files)) or not read_state(database).rows:
        return files
    with database.reading() as connection:
        tried = found.variants[:: len(found.variants) // _VARIANTS_TRIED + 1]
        known = read_items(connection, tried)
    if not any(one.group and not one.alias_of for one in known.values()):
        return files
    files.note(f"The catalog has an item for each {found.column}, so that is the item.")
    return files.with_columns(files.options.columns | {"item": found.column})


def update_copy(
    database: Database, progress: Progress | None = None, folder: str = DEFAULT_FOLDER
) -> None:
    """That of the mixers that keep theirs in this folder, which may not be running now."""

    def begin(rows: int) -> Callable[[int], None]:
        if progress is None:
            return lambda _: None
        progress.begin("Indexing them", rows)
        return progress.advance

    CatalogCopy(database.url, folder).bring_up_to_date(database, begin)


def _check_slots_fit(asked: AskedAttributes, database: Database) -> None:
    """To change an attribute's kind must not break a slot that uses it."""
    if not (kinds := {attribute_name(name): kind for name, kind in asked.items() if kind}):
        return
    schema = read_state(database).schema.with_attributes(kinds)
    for slot, options in read_rulebook(database).served:
        try:
            slot_criteria(options, schema)
        except ServiceError as error:
            message = f"--attributes would give the slot {slot} a wrong {error}. Change it first"
            raise InputError(message) from None
