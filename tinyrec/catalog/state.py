"""The few figures that say which version of the catalog a database or a copy holds."""

from msgspec import Struct

from tinyrec.catalog.schema import NO_SCHEMA, Schema
from tinyrec.storage.database.records import Document

ROOM = 20_000
"""How many new or rewritten items a mixer holds beside its index file."""


class CatalogState(Struct, frozen=True):
    transactions: int = 0
    revision: int = 0
    """Rises with each change to the rows or the tree."""
    rows: int = 0
    items: int = 0
    """The rows, less SKUs, withdrawn items, and those that have nothing but categories."""
    rows_written: int = 0
    """Ever. The difference between two states tells how much a copy has to catch up."""
    texts_written: int = 0
    """Those of them that were new, or changed in more than price and stock."""
    placed_at: int = 0
    """The last revision that changed an item's categories or the tree."""
    tree_at: int = 0
    schema: Schema = NO_SCHEMA


STATE = Document[CatalogState]("catalog", CatalogState)


class Moment(Struct, frozen=True):
    stamp: str = ""
    ledger: str = ""
    """The database's random name. Revisions compare only under one name."""
    state: CatalogState = CatalogState()
