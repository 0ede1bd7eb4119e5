"""How an item is written, `SHOP:ITEM`."""

import re
from typing import NamedTuple

from hbase_schema.rows import NO_SHOP
from protos.constants import MAX_ID_BYTES
from tinyrec.serving.arguments import checked_text, invalid

_SHOP_AND_ITEM = re.compile(rb"((?:[^:\\]|\\.)*):(.*)", re.DOTALL)
_ESCAPED = re.compile(rb"\\([:\\])")


class Item(NamedTuple):
    shopid: str
    """Empty if the request left it out."""
    itemid: str

    @classmethod
    def parse(cls, value: bytes, name: str) -> "Item":
        r"""`SHOP:ITEM`, with a `\` before a shop's own `:` or `\`."""
        match = _SHOP_AND_ITEM.fullmatch(value)
        shop, item = match.groups() if match else (b"", value)
        if not item:
            raise invalid(f"{name} must be SHOP:ITEM, and has no item")
        shop = _ESCAPED.sub(rb"\1", shop) if b"\\" in shop else shop
        what = f"an id in {name}"
        return cls(checked_text(shop, what, MAX_ID_BYTES), checked_text(item, what, MAX_ID_BYTES))

    @property
    def with_shop(self) -> "Item":
        return self if self.shopid else Item(NO_SHOP, self.itemid)

    def __str__(self) -> str:
        shop = re.sub(r"[:\\]", r"\\\g<0>", self.shopid or NO_SHOP)
        return f"{shop}:{self.itemid}"
