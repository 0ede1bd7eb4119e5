"""How a mailing's lists are written: their fields, their links, and CSV or JSON Lines."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlencode, urljoin

import msgspec

from hbase_schema.rows import NO_SHOP
from mixer.reply import Reply
from tinyrec.catalog.catalog import Catalog
from tinyrec.readers.spreadsheets import as_text
from tinyrec.serving.arguments import invalid

_Fields = dict[str, object]

_DETAILS = ("title", "picture", "link", "price", "old_price", "brand", "category")
_ITEMS_REMEMBERED = 8192
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


@dataclass(frozen=True)
class Layout:
    is_json: bool
    is_wide: bool
    """Whether a row is a customer, and not one item of theirs."""
    has_reasons: bool
    mailing: str = ""
    """With a name, the links carry what credits an order to it."""
    site: str = ""
    """What relative links and pictures are relative to."""


class RowWriter:
    """Most lists have the same few items, so an item's fields are written once and remembered."""

    def __init__(
        self, layout: Layout, catalog: Catalog | None, longest: int, has_variants: bool
    ) -> None:
        self._layout, self._catalog = layout, catalog
        self._longest, self._has_variants = longest, has_variants
        self._public = list(catalog.state.schema.public) if catalog else []
        self._of_item = lru_cache(_ITEMS_REMEMBERED)(self._item_text)
        self._item_names = [*self._item_fields(NO_SHOP, "", ""), "source"]
        self._item_names += ["reason"] * layout.has_reasons

    def header(self) -> bytes:
        """With a byte order mark, without which Excel misreads all but ASCII."""
        layout, names = self._layout, ["rank", *self._item_names]
        if layout.is_json:
            return b""
        if layout.is_wide:
            names = [f"{name}_{n}" for n in range(1, self._longest + 1) for name in names[1:]]
        names = ["user", *names, *["experiment", "variant"] * self._has_variants]
        return BOM_UTF8 + f"{_csv(names)}\r\n".encode()

    def rows(self, userid: str, reply: Reply) -> str:
        """Nothing, for an empty list."""
        layout, tracking = self._layout, reply.tracking
        if not (reply.items and tracking):
            return ""
        user, last = self._text({"user": userid}), ""
        if self._has_variants:
            last = "," + self._text(
                {"experiment": tracking.experiment, "variant": tracking.variant}
            )
        strategy, of_item = tracking.strategy, self._of_item
        items = [of_item(one.shopid, one.itemid, strategy, one.source) for one in reply.items]
        if layout.has_reasons:
            reasons = (self._text({"reason": one.reason}) for one in reply.items)
            items = list(map("{},{}".format, items, reasons))
        if layout.is_json:
            if layout.is_wide:
                listed = ",".join([f'{{"rank":{n},{item}}}' for n, item in enumerate(items, 1)])
                return f'{{{user},"items":[{listed}]{last}}}\n'
            return "".join([f'{{{user},"rank":{n},{i}{last}}}\n' for n, i in enumerate(items, 1)])
        if layout.is_wide:
            blanks = "," * len(self._item_names) * (self._longest - len(items))
            return f"{user},{','.join(items)}{blanks}{last}\r\n"
        return "".join([f"{user},{n},{item}{last}\r\n" for n, item in enumerate(items, 1)])

    def _text(self, fields: _Fields) -> str:
        """A part of a row, to be joined to others by a comma."""
        if self._layout.is_json:
            return msgspec.json.encode(fields)[1:-1].decode()
        return _csv(fields.values())

    def _item_text(self, shopid: str, itemid: str, strategy: str, source: str) -> str:
        return self._text(self._item_fields(shopid, itemid, strategy) | {"source": source})

    def _item_fields(self, shopid: str, itemid: str, strategy: str) -> _Fields:
        fields: _Fields = {"item": itemid, "shop": shopid, **dict.fromkeys(_DETAILS)}
        if not (catalog := self._catalog):
            return fields | {"currency": None}
        *details, attributes = catalog.details(catalog.row_of(shopid, itemid))
        fields |= zip(_DETAILS, details, strict=True)
        for name in "picture", "link":
            if self._layout.site and str(fields[name]).startswith("/"):
                fields[name] = urljoin(self._layout.site, str(fields[name]))
        if self._layout.mailing and (link := fields["link"]):
            fields["link"] = credited_link(
                str(link), self._layout.mailing, strategy, shopid, itemid
            )
        own = attributes if isinstance(attributes, dict) else {}
        fields["currency"] = catalog.state.schema.currency or None
        return fields | {f"attributes.{name}": own.get(name) for name in self._public}


def credited_link(link: str, mailing: str, strategy: str, shopid: str, itemid: str) -> str:
    """The tracker reports a click when a page is opened by it. It says nothing of the customer."""
    if link.startswith("/"):
        raise invalid(
            f"the link {link[:80]!r} would lead nowhere from an e-mail. "
            "Give your shop's address, as in --site https://shop.example"
        )
    marks = {"mailing": mailing, "strategy": strategy, "shopid": shopid, "itemid": itemid}
    if shopid == NO_SHOP:
        del marks["shopid"]
    query = urlencode({f"tinyrec_{name}": value for name, value in marks.items()})
    page, hash_mark, fragment = link.partition("#")
    return f"{page}{'&' if '?' in page else '?'}{query}{hash_mark}{fragment}"


def _csv(values: Iterable[object]) -> str:
    return ",".join(map(_cell, values))


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    text = as_text(value)
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
