"""Whether the shops and items that a hide or a load names can match any that are served."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice

import sqlalchemy as sa

from hbase_schema.rows import CLICKS, ITEMS, NO_SHOP, ids_in, row_key
from hbase_schema.strategies import POPULAR_ITEMS
from tinyrec.readers import advice
from tinyrec.readers.errors import InputError
from tinyrec.readers.items import NamedShops
from tinyrec.sales import ledger
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import Url
from tinyrec.storage.database.versions import stored_version
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.store import Store

_SHOWN = 5
_ITEMS_TRIED = 1000


def stand_for_every_shop(store: Store, url: Url, named: NamedShops) -> bool:
    """Whether they are just the one branch of a shop whose clicks were built without shops.

    Raise InputError if none of them is in the live build or the sales. With neither of those,
    anything may still come to match.
    """
    if not (wanted := named.ids - {""}):
        return False
    built = _until_one_of(wanted, islice(_built_shops(store), 2 if named.are_typed else None))
    if built & wanted or (named.are_typed and built - {NO_SHOP}):
        return False
    is_one_branch = named.are_stores and len(wanted) == 1
    sold = _until_one_of(set() if is_one_branch else wanted, _sold(url, "shop"))
    if is_one_branch and (built | sold) - wanted == {NO_SHOP}:
        return True
    if sold & wanted or not (known := built | sold):
        return False
    if known == {NO_SHOP}:
        way_out = "Name the item alone" if named.are_typed else advice.IGNORE_SHOP()
        cause = f"the live build and the sales have no shops. {way_out}"
    elif named.are_typed:
        return False
    else:
        cause = f"the live build and the sales have only {_some(known)}"
    raise InputError(
        f"nothing can match the shop {_some(wanted)}, so nothing has changed: {cause}. "
        + advice.ACCEPT_NEW_SHOPS()
    )


def has_any_item(store: Store, url: Url, itemids: list[str]) -> bool:
    """In the sales, or in a live build that has no shops."""
    with suppress(StoreError):
        live, keys = store.catalog(CLICKS).live, [row_key(NO_SHOP, one) for one in itemids]
        if live and any(store.open(live).heads(ITEMS, keys[:: len(keys) // _ITEMS_TRIED + 1])):
            return True
    return not set(itemids).isdisjoint(_sold(url, "item"))


def _until_one_of(wanted: set[str], shops: Iterator[str]) -> set[str]:
    seen = set()
    for shop in shops:
        seen.add(shop)
        if shop in wanted:
            break
    return seen


def _built_shops(store: Store) -> Iterator[str]:
    """A store that is away must not keep an item from being hidden."""
    with suppress(StoreError):
        if not (live := store.catalog(CLICKS).live):
            return
        if not live.summary.get("has_shops"):
            yield NO_SHOP
            return
        table = POPULAR_ITEMS if live.rows.get(POPULAR_ITEMS) else ITEMS
        yield from filter(None, (ids_in(key)[0] for key in store.open(live).keys(table)))


def _sold(url: Url, column: str) -> Iterator[str]:
    with closing(Database(url)) as database:
        if stored_version(database):
            with database.reading() as connection:
                for sales in ledger.read_blocks(connection, sa.true()):
                    yield from sales[column].unique().to_pylist()


def _some(shops: set[str]) -> str:
    more = f" and {len(shops) - _SHOWN:,} more" if len(shops) > _SHOWN else ""
    return ", ".join(map(repr, sorted(shops)[:_SHOWN])) + more
