"""The tree of categories, with those that items are placed in and the tree lacks."""

import heapq
from collections.abc import Iterable
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from tinyrec.catalog.words import Words, searchable
from tinyrec.readers.errors import InputError
from tinyrec.readers.trees import Link, join_path, links_along, split_path

MAX_ANCESTORS = 1000
TOP = ""


class Categories:
    def __init__(self, tree: Iterable[Link], used: Iterable[str]) -> None:
        """`used` are the names that items are placed under. Those not in the tree are added."""
        self.labels: dict[str, str] = {}
        self._parents: dict[str, set[str]] = {}
        for link in tree:
            self._link(link)
        self._by_label = _unique_labels(self.labels)
        self._steps = self._index_steps()
        self.strays = sorted(name for name in used if self.find(name) is None)
        for name in self.strays:
            self._add_stray(name)
        self._by_label = _unique_labels(self.labels) | self._by_label
        self._steps = self._index_steps() | self._steps
        self.lineages = self._trace_lineages()
        """Each category with all its ancestors. Parents come before their children."""
        self.children: dict[str, list[str]] = {}
        for category in sorted(self.labels):
            for parent in self._parents[category] or [TOP]:
                self.children.setdefault(parent, []).append(category)

    def find(self, name: str) -> str | None:
        """By its id, else by its path, else by a label that no other has."""
        if name in self.labels:
            return name
        return self._walk(split_path(name) if ">" in name else [name]) or self._by_label.get(name)

    def matching(self, name: str) -> frozenset[str]:
        """For a filter: what `find` gives, or else all that have the id or label in any case."""
        if (found := self.find(name)) is not None:
            return frozenset([found])
        return frozenset(self._by_folded_name.get(_folded(name), ()))

    def below(self, categories: Iterable[str]) -> set[str]:
        """Those, and all of their descendants."""
        found, unvisited = set[str](), list(categories)
        while unvisited:
            if (category := unvisited.pop()) not in found:
                found.add(category)
                unvisited += self.children.get(category, ())
        return found

    def way_to(self, category: str) -> list[str]:
        """From the top down to it. Of several parents, it takes the one with the least id."""
        way = [category]
        while parents := self._parents[way[-1]]:
            way.append(min(parents))
        return way[::-1]

    def path_of(self, category: str) -> str:
        return " > ".join(self.labels[step] for step in self.way_to(category))

    def named_by(self, typed: str) -> frozenset[str]:
        """All that have this id, label or path, in any case."""
        return self.matching(typed).union(
            self._by_folded_name.get(_folded(typed), ()),
            self._by_folded_path.get(_folded(typed), ()),
        )

    def search(self, typed: str, limit: int) -> list[str]:
        """Those that it names, then those whose id and path have its words, best label first.

        With nothing typed, those at the top.
        """
        if not typed:
            return self.children.get(TOP, [])[:limit]
        words, named = Words(typed), self.named_by(typed)
        ranked = [
            (category not in named, words.misfit(label), words.misfit(text), len(text), category)
            for category, label, text in self._searched_texts
            if category in named or words.are_in(text)
        ]
        return [rank[-1] for rank in heapq.nsmallest(limit, ranked)]

    def narrowest(self, categories: Iterable[str]) -> frozenset[str]:
        every = frozenset(categories)
        return every.difference(*(self.lineages[name][:-1] for name in every))

    @cached_property
    def order(self) -> dict[str, int]:
        """Parents come before their children."""
        return {category: place for place, category in enumerate(self.lineages)}

    @cached_property
    def _by_folded_name(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for category, label in self.labels.items():
            for name in (category, label):
                found.setdefault(_folded(name), set()).add(category)
        return found

    @cached_property
    def _by_folded_path(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for category in self.labels:
            found.setdefault(_folded(self.path_of(category)), set()).add(category)
        return found

    @cached_property
    def _searched_texts(self) -> list[tuple[str, bytes, bytes]]:
        return [
            (category, searchable(label), searchable(f"{category} {self.path_of(category)}"))
            for category, label in self.labels.items()
        ]

    def _walk(self, names: list[str]) -> str | None:
        category = TOP
        for name in names:
            if not (category := self._steps.get((category, name), TOP)):
                return None
        return category

    def _index_steps(self) -> dict[tuple[str, str], str]:
        """A child by its parent, and by its label or else its id."""
        edges = [(p, child) for child in self.labels for p in self._parents[child] or [TOP]]
        by_id = {(parent, child): child for parent, child in edges}
        return by_id | {(parent, self.labels[child]): child for parent, child in edges}

    def _add_stray(self, name: str) -> None:
        names = split_path(name)
        if len(names) == 1 or not all(names):
            self._link(Link(name, TOP, ""))
            return
        starts = (names[:depth] for depth in range(1, len(names)))
        known = {join_path(start): found for start in starts if (found := self._walk(start))}
        for link in links_along(name, known):
            if link.category not in known.values():
                self._link(link)

    def _link(self, link: Link) -> None:
        for category in filter(None, [link.category, link.parent]):
            self.labels.setdefault(category, category)
            self._parents.setdefault(category, set())
        if link.label:
            self.labels[link.category] = link.label
        if link.parent:
            self._parents[link.category].add(link.parent)

    def _trace_lineages(self) -> dict[str, tuple[str, ...]]:
        parents = {category: sorted(self._parents[category]) for category in sorted(self._parents)}
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            cycle = " > ".join(map(repr, error.args[1]))
            raise InputError(f"the categories form a cycle: {cycle}") from None
        lineages: dict[str, tuple[str, ...]] = {}
        for category in order:
            above = dict.fromkeys(name for parent in parents[category] for name in lineages[parent])
            if len(above) > MAX_ANCESTORS:
                raise InputError(f"category {category!r} has more than {MAX_ANCESTORS:,} ancestors")
            lineages[category] = (*above, category)
        return lineages


def _unique_labels(labels: dict[str, str]) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for category, label in labels.items():
        found[label] = None if label in found else category
    return found


def _folded(name: str) -> str:
    return join_path(split_path(name)).casefold()
