"""An item as the shop's server sends it, and as an admin is shown it."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

MAX_UPDATES = 10_000

Value = str | float | bool
_Id = str | int
_Text = str | UnsetType | None
_Texts = list[_Id] | _Id | UnsetType | None
_Price = float | str | UnsetType | None


class ItemUpdate(Struct, frozen=True, forbid_unknown_fields=True):
    """`itemid` and `shopid` may stand for `item` and `shop`."""

    item: _Id
    shop: Annotated[_Id | None, Meta(description="With none, it holds in every shop.")] = None
    title: _Text = UNSET
    picture: _Text = UNSET
    link: _Text = UNSET
    description: _Text = UNSET
    brand: _Text = UNSET
    group: _Id | UnsetType | None = UNSET
    category: _Texts = UNSET
    tags: _Texts = UNSET
    price: _Price = UNSET
    old_price: _Price = UNSET
    sale_price: _Price = UNSET
    stock: int | UnsetType | None = UNSET
    available: bool | UnsetType | None = UNSET
    added: Annotated[_Id, Meta(description="An ISO date or time, or seconds.")] | UnsetType = UNSET
    attributes: Annotated[
        dict[str, Value | None],
        Meta(description="One that the catalog has already may stand beside the fields too."),
    ] = {}


class ItemRecord(Struct, frozen=True, kw_only=True):
    shopid: Annotated[str | None, Meta(description="Null if it holds in every shop.")]
    itemid: str
    title: str | None
    picture: str | None
    link: str | None
    description: str | None
    brand: str | None
    group: str | None
    category: tuple[str, ...]
    tags: tuple[str, ...]
    price: float | None
    old_price: float | None
    stock: int | None
    available: bool
    withdrawn: Annotated[bool, Meta(description="Whether it has left the shop's whole feed.")]
    added: datetime | None
    skus: Annotated[tuple[str, ...], Meta(description="Those that name it too.")]
    attributes: dict[str, Value | None]
