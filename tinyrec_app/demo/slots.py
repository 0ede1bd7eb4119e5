"""The demo's slots, and the pages of its shop that show them."""

from tinyrec.rules.kinds import Slot
from tinyrec.rules.starter_slots import STARTER_SLOTS

SLOTS = {
    slot.name: slot
    for slot in (
        *STARTER_SLOTS,
        Slot("also-viewed", limit=4, fill=True),
        Slot("best-sellers", strategy="bestsellers", period="week", limit=4),
        Slot("similar", strategy="similar", limit=4, cap=("2:brand",)),
        Slot("new-in", strategy="new", limit=4),
        Slot("under-20", strategy="popular", limit=4, fill=True, filter="price < 20"),
    )
}
SLOTS_OF_PAGES = {
    "home": ("home", "best-sellers", "new-in"),
    "product": ("product", "also-viewed", "similar"),
    "cart": ("cart", "under-20"),
    "category": ("category",),
}
"""From the top of the page down, as the shop's HTML has them."""
