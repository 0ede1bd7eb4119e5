"""The answers, as they are sent."""

from datetime import datetime

from msgspec import Struct


class RankedItem(Struct, frozen=True, gc=False):
    rank: int
    itemid: str
    sold: int


class Top(Struct, frozen=True, gc=False):
    items: list[RankedItem]
    as_of: datetime


class RankedShopItem(RankedItem, frozen=True, gc=False):
    shopid: str


class CategoryStep(Struct, frozen=True, gc=False):
    category: str
    label: str


class TopOfAll(Struct, frozen=True, gc=False, omit_defaults=True):
    items: list[RankedShopItem]
    as_of: datetime
    total: int
    way: list[CategoryStep] = []
    """From the top down to the category, if one was asked for."""


class RankPage(Top, frozen=True, gc=False):
    total: int


class Place(Struct, frozen=True, gc=False):
    category: str
    rank: int
    label: str


class ItemSales(Struct, frozen=True, gc=False):
    day: int
    week: int
    month: int
    lifetime: int
    ranks: list[Place]


class DaySales(Struct, frozen=True, gc=False):
    until: datetime
    sold: int


class SalesHistory(Struct, frozen=True, gc=False):
    days: list[DaySales]


class Subcategory(Struct, frozen=True, gc=False):
    category: str
    label: str
    children: int


class CategoryList(Struct, frozen=True, gc=False):
    categories: list[Subcategory]
    total: int
