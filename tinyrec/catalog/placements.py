"""Which categories the items are in: the tree of one moment, over the items' sets of names."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache, partial

from tinyrec.catalog import columns
from tinyrec.catalog.categories import Categories
from tinyrec.ranking.sorting import Mask
from tinyrec.readers.trees import Link

_SETS_REMEMBERED = 8192


class Placements:
    def __init__(self, tree: list[Link], names: Collection[str], sets: columns.ValueSets) -> None:
        self.tree, self.names = tree, names
        self.categories = Categories(tree, names)
        self._sets = sets
        self._by_hash = {
            columns.id_hash(name): self.categories.find(name) or name for name in names
        }
        self._hashes: dict[str, list[int]] = {}
        for written, category in self._by_hash.items():
            self._hashes.setdefault(category, []).append(written)
        labels = self.categories.labels
        self.labels_of_ids: dict[str | None, str] = {
            name: labels[name] for name in names if ">" not in name and name in labels
        }
        # Neither refers to this object, so that an old catalog is freed at once.
        of_set = partial(_categories_of, sets, self._by_hash)
        self.lineage_of = lru_cache(_SETS_REMEMBERED)(partial(_lineage, self.categories, of_set))
        """A set's categories, and all that are above them."""
        self.narrowest_of = lru_cache(_SETS_REMEMBERED)(
            partial(_narrowest, self.categories, of_set)
        )

    def sets_in(self, categories: Iterable[str]) -> Mask:
        """For each set, whether it has one of the categories or one below them."""
        below = self.categories.below(categories)
        return self._sets.having(value for one in below for value in self._hashes.get(one, ()))


def _categories_of(sets: columns.ValueSets, by_hash: dict[int, str], number: int) -> list[str]:
    return [by_hash[value] for value in sets.of(number) if value in by_hash]


def _lineage(tree: Categories, of_set: Callable[[int], list[str]], number: int) -> tuple[str, ...]:
    return tuple({above for name in of_set(number) for above in tree.lineages[name]})


def _narrowest(tree: Categories, of_set: Callable[[int], list[str]], number: int) -> frozenset[str]:
    return tree.narrowest(of_set(number))
