"""A request's or a slot's filters, boosts and caps: parsed, and checked against the schema."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from tinyrec.catalog.schema import Kind, Schema
from tinyrec.ranking.lists import LIST_LENGTH
from tinyrec.readers.filter_language import FilterError, Node, parse_filter
from tinyrec.serving.arguments import invalid

OF_ITEM = "item."
MAX_TESTS = 32
"""In one filter or boost, where a whole IN counts as one."""
MAX_BOOSTS = MAX_CAPS = 10
MAX_FACTOR = 1000

_LITERALS: dict[str, Kind] = {"number": "number", "text": "text", "flag": "flag"}
_WORDS: dict[Kind, str] = {
    "id": "an id, in single quotes",
    "text": "text, in single quotes",
    "category": "a category, in single quotes",
    "tags": "a tag, in single quotes",
    "number": "a number",
    "flag": "true or false",
    "time": "a date, as '2025-03-14'",
}


@dataclass(frozen=True, eq=False)
class Condition:
    """A checked tree, whose names are the schema's. Equal texts give the same object."""

    tree: Node
    schema: Schema
    fields: frozenset[str]
    of_item: tuple[str, ...]
    """The fields of the requested item that it uses."""


@dataclass(frozen=True)
class Criteria:
    filters: tuple[Condition, ...] = ()
    boosts: tuple[tuple[float, Condition], ...] = ()
    caps: tuple[tuple[int, str], ...] = ()
    has_private_boost: bool = False

    def __bool__(self) -> bool:
        return bool(self.filters or self.boosts or self.caps)

    def __add__(self, other: "Criteria") -> "Criteria":
        return Criteria(
            self.filters + other.filters,
            self.boosts + other.boosts,
            self.caps + other.caps,
            self.has_private_boost or other.has_private_boost,
        )


NO_CRITERIA = Criteria()


@lru_cache(maxsize=1024)
def criteria(
    filter_text: str, boosts: Sequence[str], caps: Sequence[str], schema: Schema, for_page: bool
) -> Criteria:
    """Raise ServiceError for a fault. To a page, a private field is as one that does not exist."""
    if len(boosts) > MAX_BOOSTS or len(caps) > MAX_CAPS:
        raise invalid(f"number of boosts or caps: there may be {MAX_BOOSTS} of each")
    checker = _Checker(schema, for_page)
    with _blaming("filter"):
        filters = (checker.condition(filter_text),) if filter_text.strip() else ()
    factors = tuple(map(checker.boost, boosts))
    is_private = any(condition.fields & schema.private for _, condition in factors)
    return Criteria(filters, factors, tuple(map(checker.cap, caps)), is_private)


def seconds_of(text: str) -> tuple[float, float]:
    """The first second that a date or a time covers, and the one after its last."""
    moment = datetime.fromisoformat(text)
    start = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return start, start + (1 if ":" in text else 86_400)


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except FilterError as error:
        raise invalid(f"{place}: {error}") from None


class _Checker:
    def __init__(self, schema: Schema, for_page: bool) -> None:
        self._schema = schema
        withheld = schema.private if for_page else ()
        self._kinds = {name: kind for name, kind in schema.kinds.items() if name not in withheld}
        self._tests = 0

    def condition(self, text: str) -> Condition:
        self._tests = 0
        tree = self._test(parse_filter(text, example="price < 5 AND brand != 'Acme'"))
        of_item = tuple(n.removeprefix(OF_ITEM) for n in tree.names if n.startswith(OF_ITEM))
        fields = frozenset(name.removeprefix(OF_ITEM) for name in tree.names)
        return Condition(tree, self._schema, fields, of_item)

    def boost(self, text: str) -> tuple[float, Condition]:
        with _blaming(f"boost {text[:60]!r}"):
            found = re.match(r"\s*(\d{1,9}(\.\d{0,9})?|\.\d{1,9})\s*:", text, re.ASCII)
            if not found or not 0 <= float(found[1]) <= MAX_FACTOR:
                raise FilterError(
                    f"write FACTOR:FILTER, with a factor from 0 to {MAX_FACTOR:,}, "
                    "as in 1.5:brand = 'Acme'"
                )
            # Spaces stand in for the factor, so that a fault's place counts from the start.
            return float(found[1]), self.condition(" " * found.end() + text[found.end() :])

    def cap(self, text: str) -> tuple[int, str]:
        with _blaming(f"cap {text[:60]!r}"):
            found = re.fullmatch(r"\s*(\d{1,9})\s*:\s*(\S.*?)\s*", text[:200], re.ASCII)
            if not found or not 1 <= int(found[1]) <= LIST_LENGTH:
                raise FilterError(f"write N:FIELD, with N from 1 to {LIST_LENGTH}, as in 2:brand")
            return int(found[1]), self._field(found[2].strip('"`'), found.start(2) + 1)

    def _field(self, typed: str, at: int) -> str:
        if (name := typed.casefold()) not in self._kinds:
            nearest = difflib.get_close_matches(name[:64], self._kinds, n=1)
            advice = f"The nearest is {nearest[0]}" if nearest else "Text goes in single quotes"
            raise FilterError(
                f"there is no field {typed[:64]!r}, at character {at}. {advice}. "
                f"The fields are {', '.join(self._kinds)}"
            )
        return name

    def _test(self, node: Node) -> Node:
        if node.kind in ("any", "all", "not"):
            return node._replace(parts=tuple(map(self._test, node.parts)))
        self._count()
        (first, kind), *others = (self._value(part) for part in node.parts)
        for other, other_kind in others:
            if node.kind == "in" and other.kind not in _LITERALS:
                self._count()
            _check_comparable(node, (first, kind), (other, other_kind))
        return node._replace(parts=(first, *(other for other, _ in others)))

    def _value(self, node: Node) -> tuple[Node, Kind]:
        if node.kind == "name":
            prefix = OF_ITEM * node.text.casefold().startswith(OF_ITEM)
            name = self._field(node.text[len(prefix) :], node.at + len(prefix))
            return node._replace(text=prefix + name), self._kinds[name]
        if node.kind != "arithmetic":
            return node, _LITERALS[node.kind]
        self._count()
        parts = list(map(self._value, node.parts))
        for part, kind in parts:
            if kind != "number":
                raise FilterError(f"{node.text} needs a number, and {_named(part)} is not one")
        return node._replace(parts=tuple(part for part, _ in parts)), "number"

    def _count(self) -> None:
        self._tests += 1
        if self._tests > MAX_TESTS:
            raise FilterError(f"it may have {MAX_TESTS} comparisons and sums. IN counts as one")


def _check_comparable(test: Node, *sides: tuple[Node, Kind]) -> None:
    (field, kind), (other, other_kind) = sorted(sides, key=lambda side: side[0].kind in _LITERALS)
    is_spelled = other.kind == "text" and kind not in ("number", "flag")
    if kind != other_kind and not is_spelled:
        raise FilterError(f"{field.text} must be compared with {_WORDS[kind]}, not {_named(other)}")
    if test.text not in ("", "=", "!=") and kind not in ("number", "time"):
        raise FilterError(f"{test.text} at character {test.at} is for numbers and dates only")
    is_of_one_item = field.text.startswith(OF_ITEM) == other.text.startswith(OF_ITEM)
    if kind in ("category", "tags") and other.kind == "name" and is_of_one_item:
        raise FilterError(f"{_named(other)} can be compared only with text or with item.{kind}")
    if kind == "time" and other.kind == "text":
        try:
            seconds_of(other.text)
        except (ValueError, OverflowError):
            raise FilterError(f"{_named(other)} is not {_WORDS[kind]}") from None


def _named(node: Node) -> str:
    shown = {"text": repr(node.text[:40]), "arithmetic": "the sum"}.get(node.kind, node.text[:64])
    return f"{shown} at character {node.at}"
