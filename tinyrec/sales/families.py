"""Settle one file's lines of one item in one order against those that are stored.

Most lines are plainly new or plainly known, and never come here.
"""

from collections import defaultdict
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from tinyrec.readers.sales import MARK_KINDS, Traits
from tinyrec.sales.identity import ABSENT, CANCELLED, UNKNOWN, Fact, return_offset

_HALF = 1 << 64


class OnConflict(StrEnum):
    """What becomes of a line whose id is stored with another time or quantity."""

    KEEP = "keep"
    REPLACE = "replace"
    ADD = "add"


class Line(NamedTuple):
    key: bytes
    fact: Fact
    traits: int
    is_usable: bool
    """One that is not only keeps its stored twin from being taken for another line."""
    row: int


class Family:
    def __init__(self, digest: bytes, stored: dict[bytes, Fact], on_conflict: OnConflict) -> None:
        self.facts = dict(stored)
        """By key, as they are to be."""
        self.conflicts: list[tuple[Line, Fact]] = []
        """Each line that was not used, with what is stored."""
        self.refunded = 0
        """How many lines that say `refunded` became returns."""
        self._digest = digest
        self._on_conflict = on_conflict
        self._free: dict[bytes, Fact] = {}
        """The stored lines that no line of the file at hand has accounted for."""

    def settle(self, lines: list[Line]) -> None:
        """The lines are of one file, so no two of them are the same sale."""
        self._free = dict(self.facts)
        failed = [line for line in lines if line.traits & Traits.FAILED]
        if failed:  # so that the others have the keys that they would have in a file without those
            keys = iter([line.key for line in lines if not line.fact.is_return])
            others = (line for line in lines if not line.traits & Traits.FAILED)
            lines = [
                line if line.fact.is_return else line._replace(key=next(keys)) for line in others
            ]
        unmatched = [line for line in self._without_known(lines) if line.is_usable]
        for line in sorted(unmatched, key=lambda line: (_is_cancelled(line), line.fact.is_return)):
            if _is_cancelled(line):
                self._cancel(line)
            elif line.traits & Traits.BY_CONTENT:
                self._add_unless_cancelled(line)
            elif rival := self._rival_of(line):
                self._resolve(line, rival)
            else:
                self._add(line.key, line.fact)
        for line in failed:
            pending = (key for key, fact in self._free.items() if fact[:2] == line.fact[:2])
            if key := next(pending, None):
                del self.facts[key], self._free[key]
        # Once all of it is cancelled, a return would take the same units back again.
        kept = {key: fact for key, fact in self.facts.items() if not fact.is_return}
        if kept and all(fact.quantity == CANCELLED for fact in kept.values()):
            self.facts = kept

    def _without_known(self, lines: list[Line]) -> list[Line]:
        """Equal marks pair up first, and then any two that do not tell against each other."""
        for is_exact in (True, False):
            twins = defaultdict[tuple[int, ...], list[bytes]](list)
            for key, fact in reversed(self._free.items()):
                twins[fact if is_exact else (*fact[:2], _kind_of(fact.mark))].append(key)
            unmatched = []
            for line in lines:
                found = (twins[form] for form in _forms_of(line, is_exact) if twins[form])
                if keys := next(found, None):
                    del self._free[keys.pop()]
                else:
                    unmatched.append(line)
            lines = unmatched
        return lines

    def _rival_of(self, line: Line) -> bytes | None:
        """The stored line that this one claims to be."""
        if not line.fact.is_return:
            sales = [key for key, fact in self._free.items() if not fact.is_return]
            if line.key not in self.facts:
                return None
            return line.key if line.key in sales else min(sales, default=None)
        # An order can be refunded many times. A return that has an id of its own happens once.
        has_order = not all(fact.is_return for fact in self.facts.values())
        returns = (
            key
            for key, fact in self._free.items()
            if fact.is_return and (fact.minute == line.fact.minute or not has_order)
        )
        return next(returns, None)

    def _resolve(self, line: Line, rival: bytes) -> None:
        stored, new = self._free.pop(rival), line.fact
        is_lower = stored.minute == new.minute and 0 <= new.quantity < stored.quantity
        may_replace = self._on_conflict is OnConflict.REPLACE and stored != UNKNOWN
        if may_replace or (line.traits & Traits.NET and is_lower):
            del self.facts[rival]
            self._add(line.key if new.is_return else rival, new)
        elif self._on_conflict is OnConflict.ADD:
            self._add(line.key, new)
        else:
            self.conflicts.append((line, stored))

    def _add_unless_cancelled(self, line: Line) -> None:
        cancelled = (
            key
            for key, fact in self._free.items()
            if fact.quantity == CANCELLED and not _are_of_others(fact, line.fact)
        )
        if rival := next(cancelled, None):
            self._resolve(line, rival)
        else:
            self._add(line.key, line.fact)

    def _cancel(self, line: Line) -> None:
        """At the sale's own time, it says what became of the sale. At another, it is a return."""
        new = line.fact
        sales = {
            key: fact
            for key, fact in self._free.items()
            if not fact.is_return and not _are_of_others(fact, new)
        }
        cancelled = [key for key, fact in sales.items() if fact.quantity == CANCELLED]
        if alike := [key for key, fact in sales.items() if fact.minute == new.minute]:
            key = max(alike, key=lambda key: sales[key].quantity == new.quantity)
            self.facts[key] = self._free.pop(key)._replace(quantity=CANCELLED)
        elif any(_was_sold_at_another_time(fact, new) for fact in self.facts.values()):
            self._return(new)
        elif cancelled:
            del self._free[cancelled[0]]
        else:
            self._add(line.key, _as_cancelled(line))

    def _return(self, refund: Fact) -> None:
        """Of no more units than are left, where that is known."""
        facts, units = self.facts.values(), refund.quantity
        if UNKNOWN not in facts:
            units = min(units, sum(fact.quantity for fact in facts if fact.quantity != CANCELLED))
        if units > 0:
            offset = int(return_offset(np.array([refund.minute], np.uint64))[0])
            self._add(_plus(self._digest, offset), refund._replace(quantity=-units))
            self.refunded += 1

    def _add(self, key: bytes, fact: Fact) -> None:
        while self.facts.get(key, ABSENT) != ABSENT:
            key = _plus(key, 1)
        self.facts[key] = fact


def _forms_of(line: Line, is_exact: bool) -> list[tuple[int, ...]]:
    """What the line's sale may be stored as."""
    facts = [_as_cancelled(line), _as_return(line)] if _is_cancelled(line) else [line.fact]
    if is_exact:
        return [*facts]
    own = _kind_of(line.fact.mark)
    return [
        (*fact[:2], kind)
        for fact in facts
        for kind in range(1 + MARK_KINDS)
        if not own or kind != own
    ]


def _kind_of(mark: int) -> int:
    return mark and 1 + mark % MARK_KINDS


def _are_of_others(one: Fact, other: Fact) -> bool:
    return one.mark != other.mark and _kind_of(one.mark) == _kind_of(other.mark)


def _is_cancelled(line: Line) -> bool:
    return bool(line.traits & Traits.CANCELLED)


def _as_cancelled(line: Line) -> Fact:
    return line.fact._replace(quantity=CANCELLED)


def _as_return(line: Line) -> Fact:
    return line.fact._replace(quantity=-line.fact.quantity)


def _was_sold_at_another_time(stored: Fact, new: Fact) -> bool:
    return stored == UNKNOWN or (stored.quantity > 0 and stored.minute != new.minute)


def _plus(key: bytes, number: int) -> bytes:
    return key[:8] + ((int.from_bytes(key[8:]) + number) % _HALF).to_bytes(8)
