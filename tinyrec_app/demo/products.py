"""The made-up marketplace's products, in aisles, with their titles, drawings and prices."""

import csv
import zlib
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

AISLES = (
    ("tent", "sleeping-bag", "camp-stove", "headlamp", "backpack"),
    ("espresso-maker", "coffee-beans", "grinder", "mug", "milk-frother"),
    ("road-bike", "helmet", "bike-lock", "tyre-pump", "bike-light"),
    ("camera", "lens", "tripod", "memory-card", "camera-bag"),
    ("running-shoes", "sports-socks", "water-bottle", "sports-watch", "rain-jacket"),
    ("guitar", "guitar-strings", "tuner", "amplifier", "capo"),
    ("plant-pot", "seeds", "trowel", "watering-can", "garden-gloves"),
    ("cat-food", "cat-tree", "litter-box", "cat-toy", "pet-brush"),
)
AISLE_NAMES = ("camping", "coffee", "cycling", "photo", "running", "music", "garden", "cats")
ITEMS_PER_AISLE = 50
KINDS_PER_AISLE = len(AISLES[0])
NEW_ITEM = "espresso-maker-new"
"""Nobody has clicked it."""

Ints = NDArray[np.int64]

_DAY = 86_400
_BRANDS = ("Acme", "Fernway", "Northpeak", "Oakline", "Tidewell")
_MODELS = ("Classic", "Compact", "Pro", "Everyday", "Deluxe", "Light", "Studio", "Eco", "Max")
_COLOURS = {
    "teal": ("#0f766e", "#d5f2ed"),
    "blue": ("#1d4ed8", "#dde8fd"),
    "plum": ("#7e22ce", "#efe2fb"),
    "coral": ("#be3a34", "#fde3df"),
    "amber": ("#a15c07", "#fdefcf"),
    "moss": ("#4d7c0f", "#e6f3d3"),
    "slate": ("#334155", "#e3e8ef"),
}


@dataclass(frozen=True)
class Catalogue:
    """Items are numbered aisle by aisle. Low aisles, and low items in each, are popular."""

    itemids: list[str]
    shopids: list[str]
    """Both as JSON values."""

    @classmethod
    def make(cls, items: int, named: bool, random: np.random.Generator) -> "Catalogue":
        shops = random.integers(max(3, items // 200), size=items)
        if named:
            return cls([f'"{_name(item)}"' for item in range(items)], list(map(str, shops + 1)))
        itemids = 10**9 + random.choice(8 * 10**9, items, replace=False)
        return cls(
            list(map(str, itemids.tolist())), list(map(str, (10**7 + 7919 * shops).tolist()))
        )

    def pick_aisles(self, count: int, random: np.random.Generator) -> Ints:
        return _skewed(-(-len(self.itemids) // ITEMS_PER_AISLE), 1.5, count, random)

    def pick_in_aisles(self, aisles: Ints, random: np.random.Generator) -> Ints:
        """An item of each. The last aisle may be too short to have it."""
        return aisles * ITEMS_PER_AISLE + _skewed(ITEMS_PER_AISLE, 1.7, len(aisles), random)

    def pick_items(self, aisles: Ints, random: np.random.Generator) -> Ints:
        """Mostly from the aisle the visitor came for; now and then anything popular."""
        in_aisle = self.pick_in_aisles(aisles, random)
        anywhere = _skewed(len(self.itemids), 2.5, len(aisles), random)
        strays = (random.random(len(aisles)) < 0.3) | (in_aisle >= len(self.itemids))
        return np.where(strays, anywhere, in_aisle)


def _name(item: int) -> str:
    aisle, place = divmod(item, ITEMS_PER_AISLE)
    lap, theme = divmod(aisle, len(AISLES))
    model, kind = divmod(lap * ITEMS_PER_AISLE + place, len(AISLES[theme]))
    return f"{AISLES[theme][kind]}-{model + 1}"


def _skewed(choices: int, skew: float, count: int, random: np.random.Generator) -> Ints:
    return (choices * random.random(count) ** skew).astype(np.int64)


def _ring(x: float, y: float, radius: float) -> str:
    arc = f"a{radius} {radius} 0 0 0"
    return f"M{x - radius} {y}{arc} {2 * radius} 0{arc} {-2 * radius} 0"


_DRAWINGS = {  # paths on a square of 24
    "tent": "M2 20h20M4 20 13 3M20 20 11 3M9 20l3-6 3 6",
    "sleeping-bag": "M7 7a5 5 0 0 1 10 0l-1 15H8zM7 10h10M12 10v8",
    "camp-stove": "M7 21v-5q5-4 10 0v5zM6 10h12M12 10v4M12 8q-4-2 0-6 4 4 0 6",
    "headlamp": f"M7 9H2v6h5M17 9h5v6h-5M7 7h10v10H7z{_ring(12, 12, 2.5)}",
    "backpack": "M5 21V11a7 6 0 0 1 14 0v10zM9 5V3h6v2M8 21v-6h8v6M9 11h6",
    "espresso-maker": "M6 21l2-8-3-7h12l-2 7 2 8zM8 13h7M8 6l3-3 3 3M17 7h3v5",
    "coffee-beans": "M5 19C0 13 12 0 19 5c5 6-7 19-14 14zM5 19c8-3 6-11 14-14",
    "grinder": "M5 12h14v9H5zM9 12 7 7h10l-2 5M12 7V3h7M10 17h4",
    "mug": "M4 9h12v8q0 4-4 4H8q-4 0-4-4zM16 11h2a3 3 0 0 1 0 6h-2M8 3v3M12 3v3",
    "milk-frother": "M10 2h4v9h-4zM12 11v8M8 20q4-3 8 0-4 3-8 0",
    "road-bike": f"{_ring(5.5, 16, 4)}{_ring(18.5, 16, 4)}M5.5 16l4-7h7l-5 7zM18.5 16 16 6h3M8 7h3",
    "helmet": "M2 15a10 10 0 0 1 20 0zM9 6 7 12M15 6l2 6M12 5v7M8 15l4 6 4-6",
    "bike-lock": "M7 16V8a5 5 0 0 1 10 0v8M4 16h16v5H4zM11 18.5h2",
    "tyre-pump": "M6 3h8M10 3v5M8 8h4v13H8zM5 21h10M12 18q7 1 7-8",
    "bike-light": "M3 9h8l4-3v12l-4-3H3zM18 12h4M18 8l3-2M18 16l3 2",
    "camera": f"M2 7h5l2-3h6l2 3h5v13H2z{_ring(12, 13, 4)}",
    "lens": f"{_ring(12, 12, 9)}{_ring(12, 12, 5)}M10 12a2 2 0 0 1 2-2",
    "tripod": "M8 3h8v4H8zM12 7v14M12 10 5 21M12 10l7 11",
    "memory-card": "M5 21V7l4-4h10v18zM10 6v4M13 6v4M16 6v4",
    "camera-bag": "M3 9h18v11H3zM7 9q5-10 10 0M3 14h18M12 13v3",
    "running-shoes": "M2 18V7q4 4 7-1l4 6 7 2q2 1 2 4zM2 15h19M11 9l-2 2",
    "sports-socks": "M10 2h8v12l-7 7a4 4 0 0 1-6-5l5-5zM10 6h8",
    "water-bottle": "M10 2h4v4l3 3v13H7V9l3-3zM7 12h10M7 17h10",
    "sports-watch": f"{_ring(12, 12, 6)}M9 6.5V2h6v4.5M9 17.5V22h6v-4.5M12 9v3l2 1",
    "rain-jacket": "M9 6a3 3.5 0 0 1 6 0l5 2 2 10h-3l-2-7v10H7V11l-2 7H2L4 8zM12 8v13",
    "guitar": f"M11 13l9-9M18 3l3 3M14 10q-4-4-6 1-8 1-4 9 8 4 9-4 5-2 1-6{_ring(9, 15, 1.5)}",
    "guitar-strings": f"{_ring(11, 12, 8)}{_ring(11, 12, 5)}M11 20h11",
    "tuner": "M8 2v9a4 4 0 0 0 8 0V2M12 15v7",
    "amplifier": f"M3 4h18v17H3zM3 9h18M6 6.5h4{_ring(12, 15, 3.5)}",
    "capo": "M3 6h15v3H3zM18 8q3 7-2 13M14 9q0 6-6 7M6 3v3M10 3v3",
    "plant-pot": "M6 13h12l-2 9H8zM12 13V8M12 9Q5 9 6 3q6 0 6 6 0-6 6-5 0 6-6 6",
    "seeds": "M5 3h14v18H5zM5 6h14M12 18v-4q-4 0-4-4 4 0 4 4 0-4 4-4 0 4-4 4",
    "trowel": "M3 21q0-8 5-11l6 6q-3 5-11 5zM9 15l7-7M15 7l4-4 2 2-4 4z",
    "watering-can": "M7 10h10v10H7zM7 17 2 9M1 10l3-2M17 12q7 2 0 6M9 10q3-7 6 0",
    "garden-gloves": "M8 22v-5l-4-6 2-1 2 3V4h3v6-8h3v8-7h3v7-4h2v11l-1 5zM8 19h10",
    "cat-food": "M2 20l3-7h14l3 7zM6 7q5-5 10 0l3-2v4l-3-2q-5 5-10 0",
    "cat-tree": "M3 22h18M8 22V4M4 4h8M16 22V11M12 11h9M4 15h8M20 11v4",
    "litter-box": "M2 11h20l-2 9H4zM6 15h1M11 17h1M15 15h1M15 11l4-7",
    "cat-toy": f"{_ring(10, 11, 7)}M5 6q7 3 9 11M9 4q6 3 8 8M10 18q6 6 12 1",
    "pet-brush": "M4 6h16v4H4zM6 6V3M10 6V3M14 6V3M18 6V3M10.5 10v11h3V10",
}


def write_items(path: Path, names: list[tuple[str, str]], now: int) -> None:
    """`names` are shops and items. Some get more colours, and one more product is new today."""
    rows = []
    for shopid, itemid in names:
        luck = zlib.crc32(itemid.encode())
        row = _row(itemid, itemid, luck) | {
            "shopid": shopid,
            "added": now - _DAY * (2 + luck % 360),
        }
        rows.append(row | {"group": itemid if luck % 5 == 0 else ""})
        for number in (1, 2) if luck % 5 == 0 else ():
            variant = _row(f"{itemid}{'abc'[number]}", itemid, luck + number)
            rows.append(rows[-1] | variant)
    shopid = next(shopid for shopid, itemid in names if itemid.startswith(_kind_of(NEW_ITEM)))
    rows.append(_row(NEW_ITEM, NEW_ITEM, 0) | {"shopid": shopid, "added": now, "stock": 40})
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def price_of(itemid: str) -> Decimal:
    usual = 8 + zlib.crc32(_kind_of(itemid).encode()) % 60
    return usual + zlib.crc32(itemid.encode()) // 997 % usual + Decimal("0.90")


def _kind_of(itemid: str) -> str:
    return itemid.rpartition("-")[0]


def _row(itemid: str, product: str, look: int) -> dict[str, object]:
    """A product's variants differ in their `look`."""
    kind, luck = _kind_of(product), zlib.crc32(product.encode())
    colour, (ink, paper) = list(_COLOURS.items())[look % len(_COLOURS)]
    drawing = (
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='-6 -6 36 36'>"
        f"<path d='M-99-99H99V99H-99z' fill='{paper}'/>"
        f"<path d='{_DRAWINGS[kind]}' fill='none' stroke='{ink}' stroke-width='1.4' "
        "stroke-linecap='round' stroke-linejoin='round'/></svg>"
    )
    model = f"{chr(ord('A') + luck // 13 % 26)}{luck // 400 % 90 + 10}"
    aisle = next(name for name, kinds in zip(AISLE_NAMES, AISLES, strict=True) if kind in kinds)
    return {
        "itemid": itemid,
        "title": f"{_MODELS[luck % len(_MODELS)]} {kind.replace('-', ' ')} {model}, {colour}",
        "picture": f"data:image/svg+xml,{quote(drawing, safe='/:=')}",
        "link": f"https://shop.example/products/{itemid}",
        "brand": _BRANDS[luck // 7 % len(_BRANDS)],
        "category": aisle,
        "price": price_of(product),
        "old_price": price_of(product) + 10 if luck % 6 == 0 else "",
        "stock": look // 11 % 12,
    }
