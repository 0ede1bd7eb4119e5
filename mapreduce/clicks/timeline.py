"""Clicks in order of user, day and time, and the rules that drop some of them."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.strategies import PLAIN_WEIGHT
from mapreduce.arrays import encode
from mapreduce.packed_rows import item_ids
from tinyrec.ranking.sorting import Ints, Mask, changes, order_by, run_bounds
from tinyrec.readers.clicks import LogFormat
from tinyrec.readers.times import SECOND

IS_STORED = 8
"""Added to the kind of an event that came from the database."""
_NUMBERS = ("day", "time", "count", "weight", "kind")
_DAY = 86_400 * SECOND


def click_table(clicks: pa.Table, log: LogFormat) -> pa.Table:
    """What the first shuffle moves. A row stands for `count` clicks, the latest at `time`.

    An event that is no click has a count of 0.
    """
    event, names = clicks["event"].to_numpy(), clicks.column_names
    tenths = np.rint(PLAIN_WEIGHT * np.array([*log.weights.values()])).astype(np.uint16)
    kind = log.kinds.take(event)
    if "is_stored" in names:
        kind[clicks["is_stored"].to_numpy()] += IS_STORED
    return pa.table(
        {
            "user": clicks["user"],
            "item": item_ids(clicks["shop"] if "shop" in names else None, clicks["item"]),
            "day": days_of(clicks["time"], log.timezone),
            "time": clicks["time"],
            "count": log.are_clicks.astype(np.int64).take(event),
            "weight": tenths.take(event),
            "kind": kind,
        }
    )


def days_of(time: pa.ChunkedArray, timezone: str) -> Ints:
    if timezone != "UTC":
        time = pc.local_timestamp(time.cast(pa.timestamp("us", timezone))).cast(pa.int64())
    days: Ints = (time.to_numpy() // _DAY).astype(np.int32)
    return days


def ticks(time: Ints) -> Ints:
    """Small numbers in the order of the times, so that they take few bits in a sort key."""
    since_first: Ints = time - time.min()
    seconds: Ints = since_first // SECOND
    return seconds if np.array_equal(seconds * SECOND, since_first) else since_first


@dataclass(frozen=True)
class Timeline:
    users: pa.Array
    items: pa.Array
    user: Ints
    """An index into `users`, as `item` is into `items`."""
    item: Ints
    day: Ints
    time: Ints
    count: Ints
    weight: Ints
    kind: Ints

    @classmethod
    def of(cls, clicks: pa.Table) -> "Timeline":
        user, users = encode(clicks["user"])
        item, items = encode(clicks["item"])
        day, time, *others = (clicks[name].to_numpy() for name in _NUMBERS)
        order = order_by(user, day - day.min(), ticks(time))
        return cls(users, items, user, item, day, time, *others).take(order)

    def __len__(self) -> int:
        return len(self.user)

    def as_table(self) -> pa.Table:
        ids = {"user": self.users.take(self.user), "item": self.items.take(self.item)}
        return pa.table(ids | {name: getattr(self, name) for name in _NUMBERS})

    @property
    def kinds(self) -> Ints:
        """Without `IS_STORED`."""
        return self.kind % IS_STORED

    def take(self, rows: Ints | Mask) -> "Timeline":
        columns = (self.user, self.item, self.day, self.time, self.count, self.weight, self.kind)
        return Timeline(self.users, self.items, *(column[rows] for column in columns))

    def clicks(self) -> "Timeline":
        return self if self.count.all() else self.take(self.count > 0)

    def user_days(self) -> Ints:
        """Number each (user, day), from 0."""
        return np.cumsum(changes(self.user, self.day)) - 1


@dataclass(frozen=True)
class Thinned:
    timeline: Timeline
    robot: Mask
    """The rows of days on which a user clicked too many different items."""


def thin(timeline: Timeline, window: int, max_items: int | None) -> Thinned:
    """Drop the rows that can change no result, adding their counts to rows that stay.

    Cut time into slots one window long. Clicks in one slot are always close enough, and clicks in
    neighbouring slots are if the last of the one and the first of the other are. So only the first
    and last click of each (user, day, item, slot) matter. Of a robot's day, one item more than the
    limit is kept: enough to know it again when more of its clicks are added.
    """
    if not timeline:
        return Thinned(timeline, np.zeros(0, bool))
    user_day = timeline.user_days()
    order = order_by(user_day, timeline.item)
    item = timeline.item[order]
    slots = run_bounds(user_day, item, timeline.time[order] // window)
    keep = np.zeros(len(order), dtype=bool)
    keep[slots[:-1]] = keep[slots[1:] - 1] = True

    robot = np.zeros(len(order), dtype=bool)
    days = run_bounds(user_day)
    if max_items is not None and np.diff(days).max() > max_items:
        items_so_far = np.cumsum(changes(user_day, item), dtype=np.int64)
        items_so_far -= items_so_far[days[:-1]][user_day] - 1
        keep &= items_so_far <= max_items + 1
        robot = (items_so_far[days[1:] - 1] > max_items)[user_day]
    if keep.all():
        return Thinned(timeline, robot)

    kept = np.flatnonzero(keep)
    count = np.zeros_like(timeline.count)
    count[order[kept]] = np.add.reduceat(timeline.count[order], kept)
    rows = np.flatnonzero(count)
    return Thinned(replace(timeline, count=count).take(rows), robot[rows])
