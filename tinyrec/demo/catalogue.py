"""The made-up marketplace's products, in aisles of things that go together."""

from dataclasses import dataclass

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
ITEMS_PER_AISLE = 50

Ints = NDArray[np.int64]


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

    def pick_items(self, aisles: Ints, random: np.random.Generator) -> Ints:
        """Mostly from the aisle the visitor came for; now and then anything popular."""
        in_aisle = aisles * ITEMS_PER_AISLE + _skewed(ITEMS_PER_AISLE, 1.7, len(aisles), random)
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
