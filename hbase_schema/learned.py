"""The rows of the table `LEARNED`, which is opaque: each item's links, and the model in pages.

    links = (number_and_strength strength_of_kind{8})*

`number_and_strength` has 32 bits, little-endian: the other item's number in the model, times 256,
plus the link's strength in all. Each strength is a byte, 255 times the square root of its share
of the highest that there can be.
"""

import numpy as np

LINK_KINDS = (
    "after",  # people chose it within a few steps after this item
    "before",
    "people",  # the same people chose both, at any time
    "onward",  # the same for it and one of this item's `people`
    "text",  # the catalog describes both alike
    "text_people",  # the same people chose it and one of this item's `text`
    "orders",  # both were in one order
    "completes",  # what this item adds to its chance of being in an order, given the rest
)
LINK = np.dtype([("number_and_strength", "<u4"), ("kinds", "<u8")])
MOST_ITEMS = 1 << 24

ACTION = np.dtype([("time", "<i8"), ("kind", "u1"), ("weight", "<u2")])
"""The numbers of an action in a history's row."""

PAGE_BYTES = 256 << 10


def page_key(number: int) -> bytes:
    """A short or missing page is the model's last."""
    return b"\0\0\0model\0%06d" % number
