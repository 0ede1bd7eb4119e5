"""The click job's settings: all that a driver needs to run it."""

from datetime import date

from msgspec import Struct, structs

from tinyrec.ranking.lists import DEGREE
from tinyrec.readers.clicks import LogFormat
from tinyrec.readers.layouts import ReadOptions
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
    sample_events: int = 2_041_600
    """How many of the latest events are learned from."""

    @property
    def window_microseconds(self) -> int:
        return min(self.window, _LONGER_THAN_ANY_DAY) * SECOND

    def days_kept(self, last_day_of_input: int) -> range | None:
        if self.days is None:
            return None
        last = last_day_of_input if self.until is None else self.until.toordinal() - _EPOCH
        return range(max(last + 1 - self.days, -_EPOCH), last + 1)


def sample_within(memory: int) -> int:
    """How many events can be learned from in that many bytes, of which a process needs 192 MiB."""
    return 1100 * ((memory >> 20) - 192)


def date_of(day: int) -> date:
    """Days are numbered from 1970-01-01."""
    return date.fromordinal(_EPOCH + day)


class GivenFile(Struct, frozen=True, array_like=True):
    """A file as a build found it."""

    path: str
    size: int
    checksum: int = 0
    """Of its first bytes, by which a log that has grown is told from one that was replaced."""


class Inputs(Struct, frozen=True):
    """What a generation was built from, so that it can be built again with more."""

    logs: tuple[GivenFile, ...] = ()
    orders: tuple[GivenFile, ...] = ()
    order_options: ReadOptions = ReadOptions()
    stored: tuple[int, ...] = ()
    """How far the database had come, if its events and orders were used."""
    catalog_revision: int = 0
    """That of the catalog, whose texts and SKUs a build uses."""


class ClickJob(Struct, frozen=True):
    log: LogFormat
    rules: RowSettings
    max_bad: float
    """The share of bad records above which the job fails."""
    inputs: Inputs | None = None
    """Nothing, if they are not known."""
    forgotten_until: int = 0
    """The time of the last erasure that the job knew of."""

    def knowing(self, aliases: dict[str, str], forgotten: dict[str, int]) -> "ClickJob":
        log = structs.replace(self.log, aliases=aliases, forgotten=forgotten)
        return structs.replace(self, log=log, forgotten_until=max(forgotten.values(), default=0))

    @property
    def as_recorded(self) -> "ClickJob":
        """Aliases and erasures are data and may be many, so a record of the settings has none."""
        return structs.replace(self, log=structs.replace(self.log, aliases={}, forgotten={}))
