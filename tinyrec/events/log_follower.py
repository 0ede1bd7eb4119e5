"""A follower of growing JSON Lines logs. It carries on through rotation and restarts.

A place in a file is known by what the file holds, and not by its name or inode. So one that is
renamed, copied or compressed goes on where it was, and one emptied or replaced begins again.

The checkpoint moves only after the append. A line's id is the same each time that it is read, so
one that is appended twice is counted once.
"""

import glob
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from hashlib import blake2b
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from tinyrec.events.log.contract import EventLog
from tinyrec.events.records import records_of
from tinyrec.readers.errors import InputError
from tinyrec.readers.event_fields import EventReader, RecordIds
from tinyrec.readers.event_files import from_json
from tinyrec.readers.events import Event
from tinyrec.readers.files import compressed_opener, damage_errors, is_hidden
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import MAX_LINE_BYTES, next_line_start
from tinyrec.storage.database.checkpoints import Checkpoint
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_checkpoints
from tinyrec.storage.shop_tables.puller import Pulled

_BYTES_AT_ONCE = 2 << 20
_SAMPLE_BYTES = 1024
_IDLE_SECONDS = 300

Identity = tuple[int, int]

_SPARE_MARKS = 100  # for files that are between names


class Mark(msgspec.Struct, frozen=True):
    """How far a file has been read."""

    offset: int = 0
    lines: int = 0
    head: str = ""
    tail: str = ""
    """Digests of the first and the last bytes before the offset."""
    derives_ids: bool = False


class News(NamedTuple):
    events: list[Event]
    before: Mark
    after: Mark
    report: PieceReport


def identity_of(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


class Tail:
    """The file is held open while it grows, so that it is read to its end wherever it goes."""

    def __init__(self, path: Path, identity: Identity, reader: EventReader) -> None:
        self.path = path
        self.mark = Mark()
        self._identity = identity
        self._reader = reader
        self._descriptor: int | None = None
        self._numbering: RecordIds | None = None
        """Of the lines before the mark."""
        self._read_as: tuple[int, int] | None = None

    def news(self, marks: Sequence[Mark]) -> Iterator[News]:
        """Each is taken as stored once the next is asked for."""
        with suppress(FileNotFoundError):
            status = self.path.stat() if self._descriptor is None else os.fstat(self._descriptor)
            if (now := (status.st_size, status.st_mtime_ns)) != self._read_as:
                if self._descriptor is None:
                    self._descriptor = os.open(self.path, os.O_RDONLY)
                if identity_of(os.fstat(self._descriptor)) != self._identity:  # rotated just now
                    self.close()
                    return
                yield from self._read(self._descriptor, marks)
                self._read_as = now
            if time.time() - status.st_mtime > _IDLE_SECONDS:
                self.close()

    def rewind(self) -> None:
        """Go on from the marks that are given next, and not from its own."""
        self._numbering = self._read_as = None
        self.mark = Mark()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = self._numbering = None

    def _read(self, descriptor: int, marks: Sequence[Mark]) -> Iterator[News]:
        os.lseek(descriptor, 0, os.SEEK_SET)
        decompress = compressed_opener(str(self.path)) or nullcontext
        # With a new buffer, since the file may have been rewritten under the last.
        with open(descriptor, "rb", closefd=False) as file, decompress(file) as stream:
            try:
                yield from self._read_on(stream, marks)
            except EOFError:
                pass  # it is still being compressed, and will be read when it next changes
            except damage_errors() as error:
                raise InputError(f"{self.path}: the compressed file is damaged ({error})") from None

    def _read_on(self, stream: IO[bytes], marks: Sequence[Mark]) -> Iterator[News]:
        numbering, self._numbering = self._numbering, None
        if numbering is None or not _fits(self.mark, stream):
            furthest_first = sorted(marks, key=lambda mark: -mark.offset)
            self.mark = next((mark for mark in furthest_first if _fits(mark, stream)), Mark())
            numbering = self._renumber(stream)
        stream.seek(0)
        start = stream.read(_SAMPLE_BYTES)
        stream.seek(max(0, self.mark.offset - _SAMPLE_BYTES))
        last = stream.read(min(self.mark.offset, _SAMPLE_BYTES))
        while True:
            report = PieceReport(path=str(self.path), start=0)
            lines, size = _whole_lines(stream, self.mark.lines + 1, report)
            if not lines:
                break
            events = list(
                from_json(enumerate(lines, self.mark.lines + 1), self._reader, numbering, report)
            )
            offset, last = self.mark.offset + size, b"".join([last, *lines])[-_SAMPLE_BYTES:]
            digests = _digest(start[:offset]), _digest(last)
            after = Mark(offset, self.mark.lines + len(lines), *digests, bool(numbering))
            yield News(events, self.mark, after, report)
            self.mark = after
            if stream.tell() != offset:  # an unfinished line was read too
                break
        self._numbering = numbering

    def _renumber(self, stream: IO[bytes]) -> RecordIds:
        numbering, unused = RecordIds(self._reader), PieceReport(path="", start=0)
        stream.seek(0)
        left = self.mark.offset if self.mark.derives_ids else 0
        while left > 0 and (lines := _whole_lines(stream, 1, unused, min(left, _BYTES_AT_ONCE)))[0]:
            left -= lines[1]
            list(from_json(enumerate(lines[0]), self._reader, numbering, unused))
        return numbering


def _whole_lines(
    stream: IO[bytes], first: int, report: PieceReport, enough: int = _BYTES_AT_ONCE
) -> tuple[list[bytes], int]:
    """Some lines, and their size in the file."""
    lines: list[bytes] = []
    size = 0
    while size < enough and (line := stream.readline(MAX_LINE_BYTES)):
        if line.endswith(b"\n") or _is_whole(line):
            size += len(line)
        elif len(line) < MAX_LINE_BYTES:
            break
        else:
            report.reject(f"line is longer than {MAX_LINE_BYTES >> 20} MiB", first + len(lines))
            size += len(line) - stream.tell() + next_line_start(stream)
            line = b""
        lines.append(line)
    return lines, size


def _is_whole(unended: bytes) -> bool:
    with suppress(msgspec.DecodeError, RecursionError):
        return bool(msgspec.json.decode(unended, type=dict[str, msgspec.Raw]))
    return False


def _fits(mark: Mark, stream: IO[bytes]) -> bool:
    size = min(mark.offset, _SAMPLE_BYTES)
    for start, digest in (0, mark.head), (mark.offset - size, mark.tail):
        stream.seek(start)
        if _digest(stream.read(size)) != digest:
            return False
    return True


def _digest(sample: bytes) -> str:
    return blake2b(sample, digest_size=8).hexdigest()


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
        self, paths: Sequence[str], database: Database, log: EventLog, reader: EventReader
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
        if not self._tails or self._checkpoint.has_another_server():
            self._marks = msgspec.convert(self._checkpoint.read() or [], list[Mark])
            for tail in self._tails.values():
                tail.rewind()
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
