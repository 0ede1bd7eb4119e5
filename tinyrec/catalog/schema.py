"""The catalog's fields and their kinds, and what a shop has settled about them."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tinyrec.readers.errors import InputError

AttributeKind = Literal["text", "number", "flag"]
UnknownItems = Literal["show", "hide"]
Kind = AttributeKind | Literal["id", "time", "category", "tags"]

FIELDS: Mapping[str, Kind] = {
    "item": "id",
    "shop": "id",
    "group": "id",
    "title": "text",
    "picture": "text",
    "brand": "text",
    "category": "category",
    "tags": "tags",
    "price": "number",
    "old_price": "number",
    "stock": "number",
    "available": "flag",
    "added": "time",
}
"""Those that a filter can name, beside the attributes."""

MAX_ATTRIBUTES = 32
NO_CATALOG = "there is no catalog. Run `tinyrec items load`"
NO_CATEGORIES = "there is no catalog of categories. Run `tinyrec items load` or `sales catalog`"

_LONGEST_NAME = 64
_TAKEN_NAMES = {*FIELDS, "description", "link", "itemid", "shopid", "attributes"}
_PRIVATE_FIELDS = ("stock",)


class Schema(Struct, frozen=True, cache_hash=True):
    currency: str = ""
    """An ISO 4217 code, if it is known."""
    attributes: tuple[tuple[str, AttributeKind], ...] = ()
    public: tuple[str, ...] = ()
    """The attributes that a page may see and filter on. `stock` may be among them."""
    unknown_items: UnknownItems | None = None
    """What lists do with an item that the catalog lacks. Until it is settled, they show it."""

    @property
    def kinds(self) -> dict[str, Kind]:
        return {**FIELDS, **dict(self.attributes)}

    @property
    def private(self) -> set[str]:
        return {*_PRIVATE_FIELDS, *dict(self.attributes)}.difference(self.public)

    def with_attributes(self, kinds: Mapping[str, AttributeKind]) -> "Schema":
        attributes = {**dict(self.attributes), **kinds}
        if len(attributes) > MAX_ATTRIBUTES:
            raise InputError(f"a catalog may have {MAX_ATTRIBUTES} attributes")
        return replace(self, attributes=tuple(attributes.items()))

    def with_public(self, public: Iterable[str], private: Iterable[str] = ()) -> "Schema":
        shown, withheld = ({name.casefold() for name in names} for names in (public, private))
        known = self.private.union(self.public)
        if unknown := sorted((shown | withheld) - known):
            raise InputError(
                f"the catalog has no attribute {unknown[0]!r}. These can be public or private: "
                + ", ".join(sorted(known))
            )
        return replace(self, public=tuple(sorted(shown.union(self.public) - withheld)))


NO_SCHEMA = Schema()


def attribute_name(typed: str) -> str:
    """Names ignore letter case."""
    name = typed.strip().casefold()
    if name in _TAKEN_NAMES:
        raise InputError(f"{name} is a field of every catalog, so it cannot be an attribute")
    is_plain = name.isprintable() and not name.startswith("item.") and not {*'"`'} & {*name}
    if not (0 < len(name) <= _LONGEST_NAME and is_plain):
        raise InputError(
            f"{typed[:80]!r} cannot name an attribute: use 1 to {_LONGEST_NAME} characters, "
            "with no quotes and no `item.` at the start"
        )
    return name
