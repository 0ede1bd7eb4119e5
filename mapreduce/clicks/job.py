"""The click job's settings: all that a driver needs to run it."""

from datetime import date

from msgspec import Struct, structs

from tinyrec.ranking.lists import DEGREE
from tinyrec.readers.clicks import LogFormat
from tinyrec.readers.times import SECOND

_EPOCH = date(1970, 1, 1).toordinal()
_LONGER_THAN_ANY_DAY = 2 * 86_400


class RowSettings(Struct, frozen=True, kw_only=True):
    window: int
    """Seconds. Two clicks count together when strictly closer than this."""
    timezone: str
    max_items_per_user: int | None
    keep: int | None
    days: int | None = None
    until: date | None = None
    strategies: tuple[str, ...] = (DEGREE,)
    """The degree is always among them."""

    @property
    def window_microseconds(self) -> int:
        return min(self.window, _LONGER_THAN_ANY_DAY) * SECOND

    def days_kept(self, last_day_of_input: int) -> range | None:
        if self.days is None:
            return None
        last = last_day_of_input if self.until is None else self.until.toordinal() - _EPOCH
        return range(max(last + 1 - self.days, -_EPOCH), last + 1)


def date_of(day: int) -> date:
    """Days are numbered from 1970-01-01."""
    return date.fromordinal(_EPOCH + day)


class ClickJob(Struct, frozen=True):
    log: LogFormat
    rules: RowSettings
    max_bad: float
    """The share of bad records above which the job fails."""

    def with_aliases(self, aliases: dict[str, str]) -> "ClickJob":
        """They are data and may be many, so a record of the job's settings has none."""
        return structs.replace(self, log=structs.replace(self.log, aliases=aliases))
