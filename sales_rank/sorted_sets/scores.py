"""What to write to the sorted sets: all of it, or what has changed."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sales_rank.members import LOW_HALF, SHIFT
from sales_rank.ranks import Ranks
from sales_rank.sorted_sets.layout import Layout
from sales_rank.windows import IN_DAY, IN_WEEK, Ints

Sold = dict[str, int]
"""By item."""

AT_ONCE = 5000


def every_score(ranks: Ranks, layout: Layout) -> Iterator[tuple[str, Sold]]:
    """A long set comes in several parts, and an empty one not at all."""
    ids = ranks.totals.items.ids
    for shop, shopid in enumerate(list(ranks.totals.shops.ids)):
        yield from _parts(layout.shop(shopid), ids, *ranks.sold_in_shop(shop))
    for category in ranks.members.categories.labels:
        yield from _parts(layout.category(category), ids, *ranks.sold_in_category(category))


def changed_scores(old: Ranks, new: Ranks, layout: Layout, most: int) -> dict[str, Sold] | None:
    """Nothing, if the catalog is another or more than `most` totals have changed."""
    if new.members is not old.members:
        return None
    before, now = old.totals, new.totals
    listings = now.by_shop.changed_since(before.by_shop, IN_DAY)
    change = now.by_item[IN_WEEK].copy()
    change[: before.by_item.shape[1]] -= before.by_item[IN_WEEK]
    if len(listings) + len(items := np.flatnonzero(change)) > most:
        return None
    ids, changes = now.items.ids, defaultdict[str, Sold](dict)
    in_day = now.by_shop.at(listings)[:, IN_DAY]
    for listing, sold in zip(listings.tolist(), in_day.tolist(), strict=True):
        changes[layout.shop(now.shops.ids[listing >> SHIFT])][ids[listing & LOW_HALF]] = sold
    for item, sold in zip(items.tolist(), now.by_item[IN_WEEK][items].tolist(), strict=True):
        for category in new.members.categories_of(item):
            changes[layout.category(category)][ids[item]] = sold
    return changes


def _parts(key: str, ids: list[str], items: Ints, sold: Ints) -> Iterator[tuple[str, Sold]]:
    items, sold = items[sold > 0], sold[sold > 0]
    for start in range(0, len(items), AT_ONCE):
        some = slice(start, start + AT_ONCE)
        itemids = map(ids.__getitem__, items[some].tolist())
        yield key, dict(zip(itemids, sold[some].tolist(), strict=True))
