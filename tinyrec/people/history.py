"""What a person's history is: its cap, and whose a browser's actions are.

No rule here depends on the order in which actions arrive, or on how often each does.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from hbase_schema.histories import ITEMS_OF_A_KIND, LATEST_ACTIONS, SHUFFLE_PRIME, Action, Kind
from hbase_schema.rows import HASH_BYTES, row_key

DEVICES = 10
"""How many of a user's latest browsers bring along what was done on them before a sign-in."""
_LATEST_SIGN_INS, _MOST_SIGN_INS = 20, 100
NOBODY = "\0"
"""Stands for the users whose sign-ins were dropped. No id has a NUL."""


class Person(NamedTuple):
    """Whoever asks, by the ids that a build has for them. Either may be empty."""

    userid: str = ""
    visitor: str = ""


class Record(Struct, array_like=True, gc=False):
    """What is stored under one id. A browser's actions are those made while signed out."""

    actions: list[Action] = []
    sign_ins: list[tuple[int, str]] = []
    """Of a browser: times at which a user was signed in on it, oldest first."""
    devices: dict[str, int] = {}
    """Of a user: when they were last signed in on each browser."""
    linked_day: int = 0
    """When a sign-in was last counted."""

    def owner_at(self, time: int) -> str:
        """What a browser does signed out belongs to the next user who signs in on it, if any."""
        place = bisect_left(self.sign_ins, (time,))
        return self.sign_ins[place][1] if place < len(self.sign_ins) else ""

    def add(self, more: "Record") -> None:
        if more.actions:
            self.actions = capped(self.actions + more.actions)
        if more.sign_ins:
            self.sign_ins = _thinned(sorted({*self.sign_ins, *more.sign_ins}))
        for device, time in more.devices.items():
            self.devices[device] = max(time, self.devices.get(device, 0))
        if len(self.devices) > DEVICES:
            self.devices = dict(sorted(self.devices.items(), key=lambda d: d[::-1])[-DEVICES:])
        self.linked_day = max(self.linked_day, more.linked_day)


class Tracked(NamedTuple):
    """What the database says of a person."""

    person: Person
    records: Mapping[str, Record]
    """Of their own ids, and of the user's browsers."""
    purchases: list[Action]

    @property
    def has_seen_sign_in(self) -> bool:
        record = self.records.get(self.person.visitor)
        return bool(record and record.sign_ins)

    def owns(self, under: str, time: int) -> bool:
        """Whether what was done at that time, under one of the ids of `records`, is theirs."""
        userid, visitor = self.person
        if under == userid:
            return True
        owner = self.records[under].owner_at(time)
        return owner == userid if owner else under == visitor

    def history(self, built: Mapping[str, list[Action]]) -> list[Action]:
        """Newest first. `built` is what the build's files said of each id."""
        actions = list(self.purchases)
        for name, record in self.records.items():
            own = record.actions + built.get(name, [])
            if name == self.person.userid or not record.sign_ins:
                actions += own if name in self.person else ()
            else:
                actions += (action for action in own if self.owns(name, action.time))
        return capped(actions)


def untracked(person: Person) -> Tracked:
    return Tracked(person, {name: Record() for name in person if name}, [])


def capped(actions: Iterable[Action]) -> list[Action]:
    """Newest first, each once, and within the cap."""
    kept: list[Action] = []
    seen: set[tuple[int, str, str]] = set()
    room = [ITEMS_OF_A_KIND] * len(Kind)
    last_time, last_name = -1, (0, "", "")
    for action in sorted(actions, reverse=True):
        name = action.kind, action.shopid, action.itemid
        if name not in seen:
            seen.add(name)
            room[action.kind] -= 1
            if room[action.kind] >= 0 or len(kept) < LATEST_ACTIONS:
                kept.append(action)
        elif len(kept) < LATEST_ACTIONS and (action.time != last_time or name != last_name):
            kept.append(action)
        last_time, last_name = action.time, name
    return kept


def visit_in(history: Sequence[Action]) -> list[Action]:
    """The latest actions, oldest first. Those of one moment are shuffled, so no id ranks them."""
    visit = [action for action in history[:LATEST_ACTIONS] if action.time][::-1]
    if len({action.time for action in visit}) < len(visit):
        visit.sort(key=_shuffled)
    return visit


def _shuffled(action: Action) -> tuple[int, int]:
    bucket = int.from_bytes(row_key(action.shopid, action.itemid)[:HASH_BYTES])
    return action.time, bucket * (action.time // 1_000_000 | 1) % SHUFFLE_PRIME


def _thinned(sign_ins: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Of the older ones, only the last before another user's decides whose an action is."""
    if len(sign_ins) <= _LATEST_SIGN_INS:
        return sign_ins
    older = pairwise(sign_ins[: 1 - _LATEST_SIGN_INS])
    kept = [one for one, after in older if one[1] != after[1]] + sign_ins[-_LATEST_SIGN_INS:]
    if len(kept) > _MOST_SIGN_INS:
        return [(kept[-_MOST_SIGN_INS][0], NOBODY), *kept[1 - _MOST_SIGN_INS :]]
    return kept
