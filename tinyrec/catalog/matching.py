"""Test rows of the catalog against a condition, as operations on whole columns.

A missing value equals nothing, and is neither less nor more than anything. `!=` and NOT are the
plain opposites of `=` and of their test.
"""

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbase_schema.rows import NO_SHOP
from tinyrec.catalog.catalog import Catalog
from tinyrec.catalog.columns import GROUPED, UNAVAILABLE, attribute_column, id_hash, text_hash
from tinyrec.catalog.expressions import OF_ITEM, Condition, seconds_of
from tinyrec.catalog.schema import FIELDS, Kind
from tinyrec.ranking.sorting import Mask
from tinyrec.readers.filter_language import Node

Names = tuple[Sequence[str], Sequence[str]]
"""Shops and items."""
Test = Callable[["Rows", "Rows"], Any]
"""Of some rows, beside the requested item's. It gives an array, or one value for all."""

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_SCALE = 1e9
_NO_SET = (1 << 32) - 1
_FEW_ROWS = 300
"""So few are quicker to test one by one than by a table of all sets."""


class Rows:
    """Some rows of a catalog, by number or as a slice."""

    __slots__ = ("_names", "_shopid", "catalog", "rows")

    def __init__(
        self,
        catalog: Catalog,
        rows: NDArray[np.integer] | slice | int,
        names: Callable[[], Names] | None = None,
        shopid: str = NO_SHOP,
    ) -> None:
        """`names` are those under which the rows are listed, which an unknown item has too.

        Without them, an item of every shop counts as one of `shopid`.
        """
        self.catalog, self.rows, self._names, self._shopid = catalog, rows, names, shopid

    def column(self, name: str) -> Any:
        return self.catalog.columns[name][self.rows]

    def field(self, name: str) -> Any:
        """Numbers, flags and times have NaN for none. The others are whole, and have 0."""
        if name not in FIELDS:
            return self.column(attribute_column(name))
        if name in ("shop", "item") and self._names:
            ids = np.fromiter(map(id_hash, self._names()[name == "item"]), np.uint64)
            return ids[0] if isinstance(self.rows, int) else ids
        match name:
            case "shop":
                return np.where(own := self.column(name), own, np.uint64(id_hash(self._shopid)))
            case "group":
                return np.where(self.column("flags") & GROUPED, self.column("family"), np.uint64(0))
            case "available":
                return (self.column("flags") & UNAVAILABLE == 0) * 1.0
            case "added":
                return np.where(seconds := self.column("recency") >> 32, seconds, np.nan)
        return self.column(name)

    def in_categories(self, categories: frozenset[str]) -> Any:
        placements, sets = self.catalog.placements, self.column("category")
        if sets.size > _FEW_ROWS:
            key = "category table", categories
            return self.catalog.until_text_change.get(key, lambda: placements.sets_in(categories))[
                sets
            ]
        # Its numbers take far less room than a table, and the last is that of no set.
        wanted = self.catalog.until_text_change.get(
            ("categories", categories),
            lambda: np.append(np.flatnonzero(placements.sets_in(categories)), _NO_SET).astype("u4"),
        )
        return wanted[wanted.searchsorted(sets)] == sets

    def have_any(self, name: str, values: frozenset[int]) -> Any:
        """For `category` or `tags`, by the hashes of the names as they were written."""
        sets, numbers = self.catalog.sets[name], self.column(name)
        if numbers.ndim and len(numbers) <= _FEW_ROWS:
            each = map(sets.of, numbers.tolist())
            return ~np.fromiter(map(values.isdisjoint, each), bool, len(numbers))
        cache = self.catalog.until_text_change
        return cache.get((name, values), lambda: sets.having(values))[numbers]

    def own_categories(self) -> frozenset[str]:
        """The narrowest, of one row."""
        return self.catalog.placements.narrowest_of(int(self.column("category")))

    def values_of(self, names: Iterable[str]) -> Hashable:
        """Of one row. Rows that are alike in those fields give the same."""
        return tuple(self.field(name).tobytes() for name in names)


def matches(condition: Condition, rows: Rows, item: Rows) -> Mask | np.bool_:
    return _compiled(condition)(rows, item)  # type: ignore[no-any-return]


@lru_cache(maxsize=1024)
def _compiled(condition: Condition) -> Test:
    return _Compiler(condition.schema.kinds).test(condition.tree)


class _Compiler:
    def __init__(self, kinds: dict[str, Kind]) -> None:
        self._kinds = kinds

    def test(self, node: Node) -> Test:
        if node.kind in ("any", "all"):
            return _joined(np.logical_or if node.kind == "any" else np.logical_and, node, self.test)
        if node.kind == "not":
            return _opposite(self.test(node.parts[0]))
        first, *others = node.parts
        if node.kind == "null":
            return self._is_null(first)
        if node.kind == "in":
            return self._is_among(first, others)
        if _is_fixed(first) > _is_fixed(others[0]):
            first, others, node = others[0], [first], node._replace(text=_MIRRORED[node.text])
        if node.text in _ORDERS:
            return self._in_order(first, node.text, others[0])
        equal = self._is_among(first, others)
        return equal if node.text == "=" else _opposite(equal)

    def _kind(self, node: Node) -> Kind:
        if node.kind == "name":
            return self._kinds[node.text.removeprefix(OF_ITEM)]
        return "text" if node.kind == "text" else "flag" if node.kind == "flag" else "number"

    def _is_null(self, node: Node) -> Test:
        kind = self._kind(node)
        value = self._value(node, kind)
        if kind in ("number", "flag", "time"):
            return lambda rows, item: np.isnan(value(rows, item))
        return lambda rows, item: value(rows, item) == 0

    def _in_order(self, left: Node, sign: str, right: Node) -> Test:
        """A date covers its whole day."""
        compare, first = _ORDERS[sign], self._value(left, self._kind(left))
        if right.kind == "text":
            start, end = seconds_of(right.text)
            bound = start if sign in ("<", ">=") else end - 1
            return lambda rows, item: compare(first(rows, item), bound)
        second = self._value(right, self._kind(left))
        return lambda rows, item: compare(first(rows, item), second(rows, item))

    def _is_among(self, node: Node, values: list[Node]) -> Test:
        literals = [one for one in values if _is_fixed(one) == 2]
        if len(values) > 1 and (len(literals) < len(values) or _is_fixed(node) == 2):
            tests = tuple(Node("comparison", "=", (node, one)) for one in values)
            return self.test(Node("any", "", tests))
        if _is_fixed(node) > _is_fixed(values[0]):
            return self._is_among(values[0], [node])
        kind = self._kind(node)
        if kind in ("category", "tags"):
            return _has_member(node, kind, [one.text for one in literals])
        value = self._value(node, kind)
        if kind == "time" and literals:
            starts, ends = np.array([seconds_of(one.text) for one in literals]).T
            edges = np.sort(starts), np.sort(ends)

            def is_covered(rows: Rows, item: Rows) -> Any:
                begun, ended = (edge.searchsorted(value(rows, item), "right") for edge in edges)
                return begun > ended

            return is_covered
        if len(values) > 1:
            wanted = np.sort([_literal(one, kind) for one in values])
            is_hashed = wanted.dtype == np.uint64
            return lambda rows, item: (
                (wanted.take(wanted.searchsorted(own := value(rows, item)), mode="clip") == own)
                & (own != 0 if is_hashed else True)
            )
        other = self._value(values[0], kind)
        if kind in ("id", "text"):
            return lambda rows, item: (value(rows, item) == (its := other(rows, item))) & (its != 0)
        return lambda rows, item: value(rows, item) == other(rows, item)

    def _value(self, node: Node, kind: Kind) -> Test:
        if node.kind == "name":
            name = node.text.removeprefix(OF_ITEM)
            if name == node.text:
                return lambda rows, _: rows.field(name)
            return lambda _, item: item.field(name)
        if node.kind != "arithmetic":
            value = _literal(node, kind)
            return lambda *_: value
        (left, right), work_out = (self._value(part, kind) for part in node.parts), _SUMS[node.text]

        def result(rows: Rows, item: Rows) -> Any:
            """Rounded, so that 3 * 1.1 is 3.3. To divide by zero gives no value."""
            first, second = left(rows, item), right(rows, item)
            if not (isinstance(first, np.ndarray) or isinstance(second, np.ndarray)):
                return _rounded(node.text, float(first), float(second))
            with np.errstate(all="ignore"):
                found = np.rint(work_out(first, second) * _SCALE) / _SCALE
                return found + 0 * found

        return result


def _rounded(sign: str, first: float, second: float) -> float:
    """The same for plain numbers, for which numpy is slow."""
    found = _SUMS[sign](first, second) * _SCALE if second or sign != "/" else math.nan
    return round(found) / _SCALE if math.isfinite(found) else math.nan


def _is_fixed(node: Node) -> int:
    """2 for a literal, 1 for a field of the requested item, and otherwise 0."""
    if node.kind == "name":
        return int(node.text.startswith(OF_ITEM))
    return 0 if node.kind == "arithmetic" else 2


def _literal(node: Node, kind: Kind) -> Any:
    if node.kind == "text":
        return np.uint64(id_hash(node.text) if kind == "id" else text_hash(node.text))
    return np.float64(node.text.lower() == "true" if node.kind == "flag" else node.text)


def _has_member(node: Node, kind: Kind, texts: list[str]) -> Test:
    """With no texts, the members are those of the requested item."""
    of_item = node.text.startswith(OF_ITEM)
    tags = frozenset(map(text_hash, texts))

    def has_tag(rows: Rows, item: Rows) -> Any:
        wanted = tags or frozenset(item.catalog.sets["tags"].of(int(item.column("tags"))))
        return (item if of_item else rows).have_any("tags", wanted)

    def is_in_category(rows: Rows, item: Rows) -> Any:
        if not texts:
            return rows.in_categories(item.own_categories())
        find = rows.catalog.placements.categories.matching
        wanted = rows.catalog.until_text_change.get(
            ("named", *texts), lambda: frozenset[str]().union(*map(find, texts))
        )
        return (item if of_item else rows).in_categories(wanted)

    return has_tag if kind == "tags" else is_in_category


def _joined(join: np.ufunc, node: Node, compile_test: Callable[[Node], Test]) -> Test:
    tests = list(map(compile_test, node.parts))
    return lambda rows, item: reduce(join, [test(rows, item) for test in tests])


def _opposite(test: Test) -> Test:
    return lambda rows, item: np.logical_not(test(rows, item))
