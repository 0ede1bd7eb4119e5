"""An item's prices over time: what a dated sale, or several variants, make of them."""

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tinyrec.catalog.products import Product

PriceChange = tuple[int, float | None, float | None]
"""A time in seconds, and the price and the old price from then on."""

PRICE_FIELDS = frozenset({"price", "old_price", "later_prices"})


def prices_at(item: "Product", now: float) -> dict[str, Any]:
    """Its price fields, once the changes that are due have been made."""
    due = [change for change in item.later_prices if change[0] <= now]
    price, old_price = due[-1][1:] if due else (item.price, item.old_price)
    return _fields(price, old_price, item.later_prices[len(due) :])


def with_sale(update: dict[str, Any], regular: float | None) -> dict[str, Any]:
    """Turn an update's `sale_price`, `sale_start` and `sale_end` into price fields.

    A sale price of None or 0 means no sale. A date that is missing leaves that end open.
    """
    rest, now = dict(update), time.time()
    sale, start, end = (rest.pop(f"sale_{part}", None) for part in ("price", "start", "end"))
    start, end = -math.inf if start is None else start, math.inf if end is None else end
    usual = regular, rest.get("old_price")
    if not sale or (regular is not None and sale >= regular) or end <= max(start, now):
        return rest | {"price": regular, "old_price": usual[1]}
    ending = [(math.ceil(end), *usual)] if end < math.inf else []
    if start > now:
        return rest | _fields(*usual, [(math.ceil(start), sale, regular), *ending])
    return rest | _fields(sale, regular, ending)


def lowest_prices(variants: Sequence["Product"]) -> dict[str, Any]:
    """The prices of whichever variant is cheapest at each time. Empty if no variant has any."""

    def lowest_at(moment: float) -> tuple[float | None, float | None]:
        priced = [at for one in variants if (at := prices_at(one, moment))["price"] is not None]
        cheapest = min(priced, key=lambda at: at["price"], default={})
        return cheapest.get("price"), cheapest.get("old_price")

    first, later = lowest_at(now := time.time()), list[PriceChange]()
    for moment in sorted({at for one in variants for at, _, _ in one.later_prices if at > now}):
        if (lowest := lowest_at(moment)) != (later[-1][1:] if later else first):
            later.append((moment, *lowest))
    return _fields(*first, later) if later or first[0] is not None else {}


def _fields(
    price: float | None, old_price: float | None, later: Sequence[PriceChange]
) -> dict[str, Any]:
    return {"price": price, "old_price": old_price, "later_prices": tuple(later)}
