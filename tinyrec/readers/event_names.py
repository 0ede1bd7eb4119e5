"""What the names of events mean, and which of them a reader wants."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import pyarrow as pa

from tinyrec.readers.report import PieceReport
from tinyrec.readers.values import Mask, as_bytes, as_mask, convert_distinct, spell

PRODUCT_VIEWS = ("view", "pv", "view_item", "Product Viewed", "product_viewed", "product_view")
CLICKS = ("2", "click", *PRODUCT_VIEWS)
CARTS = ("cart", "add_to_cart", "addtocart", "Product Added", "product_added")
PURCHASES = (
    *("purchase", "buy", "order", "transaction", "Order Completed", "order_completed"),
    *("transaction_item", "sale", "invoice"),
)
REFUNDS = (
    *("refund", "return", "Order Refunded", "order_refunded"),
    *("Order Cancelled", "order_cancelled", "credit note", "credit memo"),
)
OTHERS = (
    *("page_view", "pageview", "search", "fav", "wishlist", "add_to_wishlist", "remove_from_cart"),
    *("begin_checkout", "checkout", "view_cart", "view_item_list", "select_item", "session_start"),
)
"""Well known, and of no use here."""


@lru_cache(maxsize=1024)
def fold_event(event: object) -> str:
    text = event.decode(errors="replace") if isinstance(event, bytes) else spell(event)
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".0").rstrip(".")


def folded(*lists: Iterable[str]) -> frozenset[str]:
    return frozenset(fold_event(name) for names in lists for name in names)


WELL_KNOWN = folded(CLICKS, CARTS, PURCHASES, REFUNDS, OTHERS, ["impression"]) - {"2"}


class EventChoice:
    """The values of the `event` column that are wanted, in any letter case."""

    def __init__(
        self,
        wanted: Iterable[str],
        others_are: str,
        unknown_too: bool = False,
        optional: Iterable[str] = (),
    ) -> None:
        """A record of an `optional` event is left out if it names no item."""
        self.optional = folded(optional)
        self._wanted = folded(wanted)
        self._unknown_too = unknown_too
        self.others_are = others_are

    def unwanted(self, events: Iterable[object], report: PieceReport) -> set[object]:
        """A missing event is not among them: its record goes on, to be rejected."""
        names = {event: fold_event(event) for event in events}
        others = {event: name for event, name in names.items() if self._is_unwanted(name)}
        if others:
            report.note_other_events(name[:30] for name in others.values())
        return set(others)

    def _is_unwanted(self, name: str) -> bool:
        is_judged = name in WELL_KNOWN if self._unknown_too else bool(name)
        return is_judged and name not in self._wanted


def is_among(events: pa.Array, names: Iterable[str]) -> Mask:
    wanted = folded(names)
    found = convert_distinct(as_bytes(events), lambda one: fold_event(one) in wanted, pa.bool_())
    return as_mask(found.values)
