"""Read a stretch of a text file as blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from tinyrec.readers import advice
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import DataFile, open_bytes
from tinyrec.readers.report import PieceReport

MAX_LINE_BYTES = 4 << 20
NEWLINE = ord("\n")
_MARK = codecs.BOM_UTF8
_MARKS_AT_LINE_START = re.compile(b"^(?:%b)+" % _MARK, re.MULTILINE)
_CODE_FENCE = re.compile(rb"^```\w*\r?(?:\n|\Z)", re.MULTILINE)

Advance = Callable[[int], None]
"""Told how many more bytes of input are done."""


@dataclass(frozen=True)
class LineBlock:
    text: bytes
    first_line: int
    lines: int

    def without_lines(self, count: int) -> "LineBlock":
        """The block less its first `count` lines."""
        count = min(max(count, 0), self.lines)
        text = self.text.split(b"\n", count)[-1] if count < self.lines else b""
        return LineBlock(text, self.first_line + count, self.lines - count)


def read_blocks(
    file: DataFile, start: int, end: int, block_bytes: int, report: PieceReport, advance: Advance
) -> Generator[LineBlock, None, None]:
    """`read_lines`, with the lines counted."""
    for text in read_lines(file, start, end, block_bytes, report, advance):
        lines = int(np.count_nonzero(np.frombuffer(text, np.uint8) == NEWLINE))
        block = LineBlock(text, report.lines + 1, lines + (not text.endswith(b"\n")))
        report.lines += block.lines
        yield block


def read_lines(
    file: DataFile, start: int, end: int, block_bytes: int, report: PieceReport, advance: Advance
) -> Iterator[bytes]:
    """Read from one line start to another. A file that is not splittable is read whole.

    The caller adds each run of lines to `report.lines` before it asks for the next.
    """
    with open_bytes(file.path, file.member) as (stream, position):
        if file.splittable:
            stream.seek(start)
        done = start
        stretches = (
            _recoded_stretches(file, stream, block_bytes)
            if file.recode_from
            else _stretches(stream, block_bytes, end if file.splittable else None)
        )
        for text, overlong in stretches:
            text = without_marks(text)
            if b"`" in text and b"```" in text:
                text = _CODE_FENCE.sub(b"\n", text)
            if overlong:
                text = text[: text.rfind(b"\n") + 1] + b"\n"
                report.records += 1
                line = report.lines + text.count(b"\n")
                report.reject(f"line is longer than {MAX_LINE_BYTES >> 20} MiB", line)
            yield text
            advance(position() - done)
            done = position()


def without_marks(lines: bytes) -> bytes:
    """UTF-8 less a byte order mark at any line's start, as files joined with `cat` have them."""
    # Looking for one byte is many times faster than looking for three, or for the pattern.
    if _MARK[:1] in lines and _MARK in lines:
        return _MARKS_AT_LINE_START.sub(b"", lines)
    return lines


def next_line_start(stream: IO[bytes]) -> int:
    _skip_line(stream)
    return stream.tell()


def _stretches(stream: IO[bytes], size: int, end: int | None) -> Iterator[tuple[bytes, bool]]:
    """Yield runs of lines, and whether the last line was too long to finish."""
    while text := stream.read(size if end is None else max(0, min(size, end - stream.tell()))):
        overlong = False
        if not text.endswith(b"\n"):
            room = MAX_LINE_BYTES - (len(text) - text.rfind(b"\n") - 1)
            rest = stream.readline(room + 1)
            text += rest
            if overlong := len(rest) > room and not rest.endswith(b"\n"):
                _skip_line(stream)
        yield text, overlong


def _recoded_stretches(
    file: DataFile, stream: IO[bytes], size: int
) -> Iterator[tuple[bytes, bool]]:
    with io.TextIOWrapper(stream, file.recode_from) as text:
        try:
            yield from _stretches(io.BufferedReader(_Utf8Bytes(text)), size, None)
        except UnicodeError as error:
            raise InputError(
                f"{file.name}: is not {file.recode_from} text ({error}); {advice.CHECK_ENCODING()}"
            ) from None


def _skip_line(stream: IO[bytes]) -> None:
    while (skipped := stream.readline(MAX_LINE_BYTES)) and not skipped.endswith(b"\n"):
        pass


class _Utf8Bytes(io.RawIOBase):
    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        text = self._unread or self._text.read(len(buffer)).encode()
        size = min(len(text), len(buffer))
        buffer[:size], self._unread = text[:size], text[size:]
        return size
