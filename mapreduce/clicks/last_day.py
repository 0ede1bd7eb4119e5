"""The day on which a log ends. A few clicks from a wrong clock must not decide that."""

import time
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from hbase_schema.histories import Kind
from mapreduce.arrays import histogram
from mapreduce.clicks.job import RowSettings
from mapreduce.clicks.timeline import IS_STORED, days_of
from tinyrec.ranking.sorting import Ints, Mask
from tinyrec.readers.times import SECOND

_CLOCK_SLACK_SECONDS = 3600
_DAYS_COMPARED = 7
_SHARE_PER_DAY_OF_GAP, _LARGEST_SHARE = 0.02, 0.5


class DailyClicks(Struct, frozen=True):
    """How many clicks each day has, in a log or a part of one."""

    by_day: dict[int, int]
    today: int
    """By the counting machine's clock. It is handed on, so that all tasks go by the same one."""
    purchases_by_day: dict[int, int] = {}

    @classmethod
    def of(cls, days: Ints, clicks: Ints, timezone: str) -> "DailyClicks":
        now = pa.chunked_array([[int(time.time() + _CLOCK_SLACK_SECONDS) * SECOND]])
        return cls(histogram(days, clicks) if len(days) else {}, int(days_of(now, timezone)[0]))

    @classmethod
    def in_block(cls, block: pa.Table, timezone: str) -> "DailyClicks":
        days = block["day"].to_numpy()
        daily = cls.of(days, block["count"].to_numpy(), timezone)
        bought = days[block["kind"].to_numpy() % IS_STORED == Kind.PURCHASE]
        return replace(daily, purchases_by_day=histogram(bought)) if len(bought) else daily

    @classmethod
    def total(cls, parts: Iterable["DailyClicks"]) -> "DailyClicks":
        by_day: Counter[int] = Counter()
        purchases: Counter[int] = Counter()
        today = -1
        for part in parts:
            by_day.update(part.by_day)
            purchases.update(part.purchases_by_day)
            today = max(today, part.today)
        return cls(dict(by_day), today, dict(purchases))

    def last_day(self, rules: RowSettings) -> int:
        """The last day with clicks, leaving out days to come and strays. -1 if there is none."""
        if self.purchases_by_day and not self.by_day:
            return DailyClicks(self.purchases_by_day, self.today).last_day(rules)
        days = sorted(self.by_day)
        if rules.until and (kept := rules.days_kept(-1)):
            days = [day for day in days if day in kept]
        past = [day for day in days if day <= self.today]
        # If most of the log is in the future, it is this machine's clock that is wrong.
        if 2 * self._clicks_on(past) >= self._clicks_on(days):
            days = past
        while shorter := self._without_strays(days):
            days = shorter
        return max(days, default=-1)

    def are_uncovered(self, days: Ints, last_day: int) -> Mask:
        """Which days the clicks say nothing of. Not those after the last: orders come in late."""
        if not self.by_day:
            return np.ones(len(days), bool)
        return (days < last_day) & ~np.isin(days, list(self.by_day))

    def _without_strays(self, days: list[int]) -> list[int] | None:
        """`days` up to the first after which only a few clicks follow, or None if none is such.

        A few is a share of a recent busy day, and grows with the gap before them. After a day of
        1,000 clicks, it is under 20 from the next day on, or under 500 from a month later on.
        """
        later = self._clicks_on(days)
        for count, day in enumerate(days[:-1], 1):
            later -= self.by_day[day]
            busiest = max(self.by_day[d] for d in days[max(0, count - _DAYS_COMPARED) : count])
            if later < busiest * min(_SHARE_PER_DAY_OF_GAP * (days[count] - day), _LARGEST_SHARE):
                return days[:count]
        return None

    def _clicks_on(self, days: list[int]) -> int:
        return sum(self.by_day[day] for day in days)


def are_strays(days: Ints, last_day: int) -> Mask:
    """Which events are dated far after the log's end. The day after may simply have just begun."""
    return days > last_day + 1
