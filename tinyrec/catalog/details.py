"""The details as they are stored, and as a mixer holds them."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from tinyrec.storage.database.records import Document

MAX_ITEMS = 1_000_000
_EVERY_SHOP = ""


class Details(Struct, frozen=True, gc=False, array_like=True):
    """What is not known is empty."""

    shopid: str
    itemid: str
    title: str = ""
    picture: str = ""
    link: str = ""


DETAILS = Document[Details]("details", Details)
_UNKNOWN = Details("", "")


class DetailsIndex:
    def __init__(self, records: Iterable[Details] = ()) -> None:
        self._by_shop: dict[str, dict[str, Details]] = defaultdict(dict)
        for details in records:
            self._by_shop[details.shopid][details.itemid] = details
        self._everywhere = self._by_shop.pop(_EVERY_SHOP, {})

    def of(self, shopid: str, itemid: str) -> Details:
        own = self._by_shop.get(shopid)
        return (own and own.get(itemid)) or self._everywhere.get(itemid, _UNKNOWN)

    def in_any_shop(self, itemid: str) -> Details:
        shops = (self._everywhere, *self._by_shop.values())
        return next((shop[itemid] for shop in shops if itemid in shop), _UNKNOWN)


NO_DETAILS = DetailsIndex()
