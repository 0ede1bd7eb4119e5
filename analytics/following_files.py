"""Put the new lines of some logs in the event log, through rotation and restarts.

The checkpoint moves only after the append. A line's id is the same each time that it is read, so
one that is appended twice is counted once.
"""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from analytics.log.contract import Log
from analytics.records import records_of
from analytics.tails import Identity, Mark, Tail, identity_of
from database.checkpoints import Checkpoint
from database.connections import Database
from database.tables import event_checkpoints
from polling.puller import Pulled
from readers.event_fields import EventReader
from readers.files import is_hidden
from readers.report import PieceReport

_SPARE_MARKS = 100  # for files that are between names


def logs_at(paths: Sequence[str]) -> list[Path]:
    """With their rotated copies, such as `app.log.1` and `app.log-20250314.gz`, oldest first."""
    found = {}
    for pattern in (str(Path(path).expanduser()) for path in paths):
        spelled = glob.escape(pattern) if Path(pattern).exists() else pattern
        for ending in ("", "[.-][0-9]*", "/**"):
            for match in map(Path, glob.glob(spelled + ending, recursive=True)):  # noqa: PTH207
                with suppress(FileNotFoundError):
                    if match.is_file() and not (ending == "/**" and is_hidden(match.name)):
                        found[match] = match.stat().st_mtime
    return sorted(found, key=found.__getitem__)


class FileFollower:
    def __init__(
        self, paths: Sequence[str], database: Database, log: Log, reader: EventReader
    ) -> None:
        places = sorted(os.fsencode(Path(path).expanduser().absolute()) for path in paths)
        reading: list[object] = [places, *reader.settings]
        self._checkpoint = Checkpoint(database, event_checkpoints, reading)
        self._paths = paths
        self._log = log
        self._reader = reader
        self._tails: dict[Identity, Tail] = {}
        self._marks: list[Mark] = []
        """The most recent first."""

    def pull(self) -> Iterator[Pulled]:
        """After a failure it can be called again, and loses nothing."""
        if not self._tails:
            self._marks = msgspec.convert(self._checkpoint.read() or [], list[Mark])
        listed = self._list()
        for identity, tail in list(self._tails.items()):
            yield from self._read(tail)
            if identity not in listed:  # and what was written before it went has just been read
                self._tails.pop(identity).close()

    def close(self) -> None:
        for tail in self._tails.values():
            tail.close()

    def _list(self) -> set[Identity]:
        listed = set()
        for path in logs_at(self._paths):
            with suppress(FileNotFoundError):
                listed.add(identity := identity_of(path.stat()))
                self._tails.setdefault(identity, Tail(path, identity, self._reader)).path = path
        return listed

    def _read(self, tail: Tail) -> Iterator[Pulled]:
        for events, before, after, report in tail.news(self._marks):
            if events:
                self._log.append(records_of(events))
            others = (other.mark for other in self._tails.values() if other is not tail)
            marks = dict.fromkeys([after, *others, *(m for m in self._marks if m != before)])
            self._marks = [mark for mark in marks if mark.offset][: len(self._tails) + _SPARE_MARKS]
            with self._checkpoint.database.writing() as connection:
                self._checkpoint.write(connection, self._marks)
            complaints = _complaints(report)
            if complaints and not events and not before.offset:
                complaints.append(f"Check --columns, and that {tail.path} is JSON Lines.")
            yield Pulled(len(events), 0, complaints)


def _complaints(report: PieceReport) -> list[str]:
    return [
        f"Skipped {example.path}:{example.line}: {reason} {example.detail}".rstrip()
        + (f" (one of {finding.count:,})" if finding.count > len(finding.examples) else "")
        for reason, finding in report.bad.items()
        for example in finding.examples
    ]
