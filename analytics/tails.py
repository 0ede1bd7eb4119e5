"""Read one growing log of JSON Lines.

A place in a file is known by what the file holds, and not by its name or inode. So one that is
renamed, copied or compressed goes on where it was, and one emptied or replaced begins again.
"""

import os
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from hashlib import blake2b
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from readers.errors import InputError
from readers.event_fields import EventReader, Numbering
from readers.event_records import from_json
from readers.events import Event
from readers.files import compressed_opener
from readers.report import PieceReport
from readers.text import MAX_LINE_BYTES, next_line_start

_BYTES_AT_ONCE = 2 << 20
_SAMPLE_BYTES = 1024
_IDLE_SECONDS = 300

Identity = tuple[int, int]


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
        self._numbering: Numbering | None = None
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
            except zlib.error as error:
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

    def _renumber(self, stream: IO[bytes]) -> Numbering:
        numbering, unused = Numbering(self._reader), PieceReport(path="", start=0)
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
