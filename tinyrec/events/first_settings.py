"""Keep the ids of a followed source's events when its `--set` changes.

An id that a record lacks is made from the record and from `--set`, which is what tells one table's
orders from its payments. So a follower goes on making ids from the `--set` that it first had.
"""

import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, islice
from pathlib import Path

from msgspec import structs

from tinyrec.events import raw_events
from tinyrec.events.figures import DIMENSIONS
from tinyrec.events.log.contract import EventLog
from tinyrec.events.log_follower import FileFollower, logs_at
from tinyrec.events.state import has_tables
from tinyrec.readers.batch import RECORD
from tinyrec.readers.event_fields import BadEventError, EventReader, Fields, RecordIds, decode
from tinyrec.readers.event_names import fold_event
from tinyrec.readers.events import Event, time_of
from tinyrec.readers.files import open_bytes
from tinyrec.readers.roles import fold
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_checkpoints
from tinyrec.storage.shop_tables.first_options import FirstOptions, FollowOptions, remapped
from tinyrec.storage.shop_tables.puller import Pulled

_BLOCKS_SEARCHED = 8  # for each sampled record
_EVENTS_TRIED = 1000
_ROLES_OF_THE_EVENT = {"time", "type", "item", "items"}

_SAMPLED_FILES = 3
_SAMPLED_LINES = 5
_SAMPLED_BYTES = 1 << 20
_USUAL_IDS = ("eventid", "id")


def first_options(
    database: Database,
    readings: FirstOptions,
    given: FollowOptions,
    reader: EventReader,
    sample: Sequence[Fields],
    conflict: Callable[[FollowOptions], str],
) -> FollowOptions:
    """`sample` is a few of the source's records."""
    untyped = replace(reader, fixed={r: v for r, v in reader.fixed.items() if r != "type"})
    own_types = {event.type for _, event in usable(untyped, sample)}

    def is_same_use(earlier: FollowOptions) -> bool:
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


def with_ids_of(first: FollowOptions, reader: EventReader) -> EventReader:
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
        for number in raw_events.block_numbers(database, time, time + 1)[-_BLOCKS_SEARCHED:]
    }
    blocks = (
        raw_events.decode_lines(text) for _, text in raw_events.texts(database, sorted(numbers))
    )
    alike = (event for block in blocks for event in block if _likeness(event) in wanted)
    for event in islice(alike, _EVENTS_TRIED):
        record = wanted[_likeness(event)][0][RECORD]
        for fixed in _possible_settings(event, reader.fixed):
            digest = RecordIds(replace(reader, fixed=fixed)).id_of(record).partition("-")[0]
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


class LogFollower(FileFollower):
    def __init__(
        self, paths: Sequence[str], database: Database, log: EventLog, reader: EventReader
    ) -> None:
        absolute = (os.fsencode(Path(path).expanduser().absolute()) for path in paths)
        places = sorted(path.decode(errors="backslashreplace") for path in absolute)
        columns = {role: fold(key) for role, key in reader.columns.items()}
        if columns.get("id") in _USUAL_IDS:
            del columns["id"]
        given = FollowOptions(dict(reader.fixed), columns, [])

        def conflict(first: FollowOptions) -> str:
            way_out = "Map the id as before, or give an --id-prefix to count every line anew"
            return (change := remapped("id", first, given)) and f"{change}. {way_out}"

        sample = list(_sample(logs_at(paths), reader))
        group = ["logs", reader.id_prefix]
        self._readings = FirstOptions(database, event_checkpoints, group, places, given)
        self._first = first_options(database, self._readings, given, reader, sample, conflict)
        self._is_in_use = any(usable(reader, sample))
        super().__init__(paths, database, log, with_ids_of(self._first, reader))

    def pull(self) -> Iterator[Pulled]:
        return self._readings.remembering(self._first, super().pull(), self._is_in_use)


def _sample(files: Sequence[Path], reader: EventReader) -> Iterator[Fields]:
    """The first lines of the oldest file and of the newest. The follower reports any fault."""
    for path in dict.fromkeys([*files[:1], *files[-_SAMPLED_FILES:]]):
        with suppress(OSError, EOFError, zlib.error), open_bytes(str(path)) as (stream, _):
            for _line in range(_SAMPLED_LINES):
                record = stream.readline(_SAMPLED_BYTES).strip()
                with suppress(BadEventError):
                    yield reader.fields_of(decode(record)) | {RECORD: record}
