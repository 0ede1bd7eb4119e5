"""Keep the ids of a followed source's events when its `--set` changes.

An id that a record lacks is made from the record and from `--set`, which is what tells one table's
orders from its payments. So a follower goes on making ids from the `--set` that it first had.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, islice

from msgspec import structs

from analytics import raw
from analytics.figures import DIMENSIONS, time_of
from analytics.state import has_tables
from database.connections import Database
from polling.readings import Options, Readings
from readers.batch import RECORD, fold_event
from readers.event_fields import BadEventError, EventReader, Fields, Numbering
from readers.events import Event

_BLOCKS_SEARCHED = 8  # for each sampled record
_EVENTS_TRIED = 1000
_ROLES_OF_THE_EVENT = {"time", "type", "item", "items"}


def first_options(
    database: Database,
    readings: Readings,
    given: Options,
    reader: EventReader,
    sample: Sequence[Fields],
    conflict: Callable[[Options], str],
) -> Options:
    """`sample` is a few of the source's records."""
    untyped = replace(reader, fixed={r: v for r, v in reader.fixed.items() if r != "type"})
    own_types = {event.type for _, event in usable(untyped, sample)}

    def is_same_use(earlier: Options) -> bool:
        shared = _ROLES_OF_THE_EVENT & earlier.columns.keys() & given.columns.keys()
        if any(earlier.columns[role] != given.columns[role] for role in shared):
            return (earlier.fixed, earlier.record) == (given.fixed, given.record)
        before, now = (fold_event(options.fixed.get("type", "")) for options in (earlier, given))
        if bool(before) == bool(now):
            return before == now
        return not own_types or (before or now) in own_types

    if first := readings.recall(is_same_use, conflict):
        return first
    # The events may have been counted by a load, or by a release that stored no options.
    found = Counter(tuple(sorted(f.items())) for f in _counted_with(database, reader, sample))
    taken = [known.first.fixed for known in readings.known]
    earlier = [dict(pairs) for pairs, _ in found.most_common()]
    if given.fixed in earlier:
        return given
    return structs.replace(given, fixed=next((f for f in earlier if f not in taken), given.fixed))


def usable(reader: EventReader, records: Sequence[Fields]) -> Iterator[tuple[Fields, Event]]:
    for fields in records:
        with suppress(BadEventError):
            yield fields, reader.read(fields, lambda: "any")[0]


def with_ids_of(first: Options, reader: EventReader) -> EventReader:
    """A reader that gives the events of `reader`, under the ids that they had at first."""
    if first.fixed == reader.fixed:
        return reader
    return _ReaderWithFirstIds(**vars(replace(reader, fixed=first.fixed)), current=reader)


@dataclass(frozen=True)
class _ReaderWithFirstIds(EventReader):
    """`fixed` is the first `--set`, which is what a Numbering looks at."""

    current: EventReader = field(default_factory=EventReader)

    @property
    def settings(self) -> list[object]:
        return self.current.settings

    def read(self, fields: Fields, derive_id: Callable[[], str]) -> list[Event]:
        event, *clicks = self.current.read(fields, derive_id)
        if clicks and self.fixed.get("shop") != self.current.fixed.get("shop"):
            # A click's id is made from its items, and so from their shop.
            with suppress(BadEventError):
                as_at_first = super().read(fields, lambda: event.id)[-1]
                clicks = [structs.replace(click, id=as_at_first.id) for click in clicks]
        return [event, *clicks]


def _counted_with(
    database: Database, reader: EventReader, sample: Sequence[Fields]
) -> Iterator[dict[str, str]]:
    """Each `--set` under which one of the records is among the stored events."""
    wanted = {_likeness(e): (f, time_of(e)) for f, e in usable(reader, sample) if not f.get("id")}
    if not wanted or not has_tables(database):
        return
    numbers = {
        number
        for _, time in wanted.values()
        for number in raw.block_numbers(database, time, time + 1)[-_BLOCKS_SEARCHED:]
    }
    blocks = (raw.decode_lines(text) for _, text in raw.texts(database, sorted(numbers)))
    alike = (event for block in blocks for event in block if _likeness(event) in wanted)
    for event in islice(alike, _EVENTS_TRIED):
        record = wanted[_likeness(event)][0][RECORD]
        for fixed in _possible_settings(event, reader.fixed):
            digest = Numbering(replace(reader, fixed=fixed)).id_of(record).partition("-")[0]
            if event.id.startswith(digest):
                yield fixed
                break


def _likeness(event: Event) -> tuple[object, ...]:
    """What `--set` has no say in, and the type."""
    items = [item.itemid for item in event.items]
    return event.time, event.type, event.userid, event.visitorid, *items


def _possible_settings(event: Event, given: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """An event holds the values that `--set` gave it, among others, and perhaps in lower case."""
    values = {role: getattr(event, role) for role in ("type", *DIMENSIONS)}
    values["shop"] = event.items[0].shopid if event.items else ""
    pairs = sorted({(r, v) for some in (values, given) for r, v in some.items() if v})
    for size in range(len(values) + 1):
        yield from (dict(some) for some in combinations(pairs, size) if len(dict(some)) == size)
