"""Which of the catalog's products can be listed, and which of those the slots have shown."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hbase_schema.rows import NO_SHOP
from tinyrec.catalog.catalog import Catalog
from tinyrec.catalog.columns import ALIAS, SHADOWED, UNAVAILABLE, UNKNOWN, Hashes, id_hash
from tinyrec.ids import Item
from tinyrec.ranking.sorting import Ints, Mask
from tinyrec.rules.kinds import Hide, HideShop, Rule

_NEVER_LISTED = UNAVAILABLE | ALIAS | UNKNOWN | SHADOWED
"""A SHADOWED product is counted by the rows that shops have for it."""


class HiddenEverywhere(NamedTuple):
    """What the rules hide in every slot, by the hashes that the catalog has for ids."""

    shops: Hashes
    items_of_every_shop: Hashes
    items_of_one_shop: Hashes

    @classmethod
    def of(cls, rules: Sequence[Rule]) -> "HiddenEverywhere":
        hides = [rule for rule in rules if isinstance(rule, Hide) and not rule.slot]
        of_one = [rule for rule in hides if rule.shopid]
        return cls(
            _hashes(rule.shopid for rule in rules if isinstance(rule, HideShop) and not rule.slot),
            _hashes(rule.itemid for rule in hides if not rule.shopid),
            _paired(_hashes(one.shopid for one in of_one), _hashes(one.itemid for one in of_one)),
        )


class SampledProducts(NamedTuple):
    listable: int
    """Of the whole catalog."""
    shown: int
    """Of the sample, as are the rest."""
    unshown_rows: Ints


def sampled_products(
    catalog: Catalog, hidden: HiddenEverywhere, shown: Sequence[Item], bound: int
) -> SampledProducts:
    """The sample is the listable products whose id has a hash below `bound`."""
    size, shopids = catalog.size, [shopid for shopid, _ in shown]
    is_listable = catalog.flags[:size] & _NEVER_LISTED == 0
    is_listable[0] = False  # it stands for the items that the catalog lacks
    is_listable &= ~_are_hidden(catalog, size, hidden, set(shopids) or {NO_SHOP})
    sample = np.flatnonzero(is_listable & (catalog.columns["item"][:size] < bound))
    was_shown = np.isin(sample, catalog.rows_of(shopids, [itemid for _, itemid in shown]))
    return SampledProducts(int(is_listable.sum()), int(was_shown.sum()), sample[~was_shown])


def _are_hidden(catalog: Catalog, size: int, hidden: HiddenEverywhere, shopids: set[str]) -> Mask:
    """`shopids` are those under which items have been listed."""
    shop, item, family = (catalog.columns[name][:size] for name in ("shop", "item", "family"))
    if len(shopids) == 1:  # with several, a product of every shop may be listed in another
        shop = np.where(shop, shop, np.uint64(id_hash(min(shopids))))
    is_hidden: Mask = np.isin(shop, hidden.shops) | np.isin(item, hidden.items_of_every_shop)
    is_hidden |= np.isin(_paired(shop, item), hidden.items_of_one_shop)

    # A product is hidden too if all of its SKUs are.
    is_sku = catalog.flags[:size] & ALIAS != 0
    if len(skus := np.flatnonzero(is_sku & is_hidden)):
        skus = skus[~np.isin(family[skus], family[is_sku & ~is_hidden])]
        named = list(map(catalog.shown, skus.tolist()))
        rows = catalog.rows_of([one.shopid for one in named], [one.itemid for one in named])
        is_hidden[rows[rows < size]] = True
    return is_hidden


def _hashes(ids: Iterable[str]) -> Hashes:
    return np.fromiter(map(id_hash, ids), np.uint64)


def _paired(shops: Hashes, items: Hashes) -> Hashes:
    """The shift keeps a shop and an item with one id from cancelling out."""
    return (shops >> np.uint64(1)) ^ items
