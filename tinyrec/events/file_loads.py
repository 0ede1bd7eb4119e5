"""Load files of events: read and judge all of them, and only then store any."""

import tempfile
from collections import Counter as Counts
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import islice

from msgspec import Struct

from tinyrec.events import raw_events
from tinyrec.events.batches import BATCH_EVENTS
from tinyrec.readers.event_files import EventFiles
from tinyrec.readers.events import TYPES, Event
from tinyrec.readers.report import Finding

_STAGED_BYTES_AT_ONCE = 8 << 20


class LoadedEvents(Struct, kw_only=True):
    records: int
    events: int
    types: dict[str, int]
    first: datetime
    last: datetime
    added: int | None
    """None if they were left for the workers. In a dry run, those that would be."""
    left_out: dict[str, int]
    other_events: list[str]
    """A few of the events that were left out."""
    bad: dict[str, Finding]
    doubts: dict[str, Finding]


def load_events(files: EventFiles, store: Callable[[list[Event]], int | None]) -> LoadedEvents:
    """`store` says how many were new, if it can. A load that is cut short can be run again."""
    types, times, added = Counts[str](), [], []
    with tempfile.TemporaryFile(prefix="tinyrec-events-") as staged:
        events = files.events()
        while some := list(islice(events, BATCH_EVENTS)):
            staged.write(raw_events.encode_lines(some))
            types.update(event.type for event in some)
            times += [end(event.time for event in some) for end in (min, max)]
        report, progress = files.report, files.given.progress
        progress.begin("Counting", types.total())
        staged.seek(0)
        while lines := staged.readlines(_STAGED_BYTES_AT_ONCE):
            added.append(store(raw_events.decode_lines(b"".join(lines))))
            progress.advance(len(lines))
    return LoadedEvents(
        records=report.records,
        events=types.total(),
        types={name: types[name] for name in TYPES},
        first=datetime.fromtimestamp(min(times), UTC),
        last=datetime.fromtimestamp(max(times), UTC),
        added=None if None in added else sum(filter(None, added)),
        left_out=report.left_out,
        other_events=report.other_events,
        bad=report.bad,
        doubts=report.doubts,
    )
