"""From the split that Hadoop gives a mapper to pieces that the readers can read.

Hadoop cuts any file at line ends, which is right only for plain JSON Lines. Of any other file, the
mapper with the first split reads the whole, and the rest read nothing. Every mapper goes by the
start of the file, so all decide alike and all find the same keys.

A ticket is a small file that sends a mapper elsewhere: to pieces of files that it can open itself,
or to one whole file. That spares Hadoop piping bytes that would be thrown away.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import IO, NamedTuple

import msgspec

from mapreduce.hadoop import files
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import is_compressed, is_hidden
from tinyrec.readers.layouts import Format, Layout
from tinyrec.readers.pieces import Piece, cut, is_splittable
from tinyrec.readers.shapes.json_keys import JsonRecords
from tinyrec.readers.text import MAX_LINE_BYTES

TICKET_SUFFIX = ".tinyrec-ticket"
Ticket = list[Piece] | str

_HEAD_BYTES = MAX_LINE_BYTES + (1 << 20)
_COPY_BYTES = 1 << 20


class InputSplit(NamedTuple):
    uri: str
    start: int
    lines: IO[bytes]


def write_tickets(tickets: list[Ticket], folder: Path) -> None:
    folder.mkdir(parents=True)
    for number, ticket in enumerate(tickets):
        try:
            (folder / f"{number:05d}{TICKET_SUFFIX}").write_bytes(msgspec.json.encode(ticket))
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object!r}: Hadoop needs names in UTF-8") from None


@contextmanager
def pieces_of(split: InputSplit, form: Format, folder: Path) -> Iterator[tuple[list[Piece], int]]:
    """Yield the pieces, and how far into their file the split starts."""
    name, copy = files.local_path(split.uri), folder / f"copy{PurePath(split.uri).suffix}"
    try:
        if not name.endswith(TICKET_SUFFIX):
            yield _from_split(split, name, copy, form), split.start
        elif text := split.lines.read().strip():
            ticket: Ticket = msgspec.json.Decoder(Ticket).decode(text)
            if isinstance(ticket, str):
                name, copy = ticket, copy.with_suffix(PurePath(ticket).suffix)
            yield _whole(name, copy, form) if isinstance(ticket, str) else _seen(ticket), 0
        else:
            yield [], 0
    except InputError as error:
        raise InputError(str(error).replace(str(copy), name)) from None
    while split.lines.read(_COPY_BYTES):  # Hadoop fails a mapper that leaves its input unread
        pass


def _from_split(split: InputSplit, name: str, copy: Path, form: Format) -> list[Piece]:
    if is_hidden(PurePath(name).name):  # in a folder, Hadoop lists even its own unfinished uploads
        return []
    layout = None if is_compressed(name) else _layout_if_splittable(name, copy, form)
    if layout is None:
        return _whole(name, copy, form) if split.start == 0 else []
    size = _save(split.lines, copy)
    return [Piece(layout, name, 0, size, size)]


def _layout_if_splittable(name: str, copy: Path, form: Format) -> Layout | None:
    with files.open_file(name) as file:
        copy.write_bytes(file.read(_HEAD_BYTES))
    with suppress(InputError):  # the whole file may explain it, and will raise it if not
        for layout in form.layouts_of([copy]).values():
            if isinstance(layout.shape, JsonRecords) and is_splittable(layout):
                return layout
    return None


def _whole(name: str, copy: Path, form: Format) -> list[Piece]:
    if files.is_remote(name):
        with files.open_file(name) as file:
            _save(file, copy)
    path = copy if files.is_remote(name) else Path(name)
    layouts = form.layouts_of([path]).items()
    return [p for part, layout in layouts for p in cut(part.replace(str(path), name, 1), layout)]


def _seen(pieces: list[Piece]) -> list[Piece]:
    for piece in pieces:
        if not os.access(piece.layout.shape.file.path, os.R_OK):
            raise InputError(
                f"{piece.path}: a task cannot read it. On a cluster of several machines, put the "
                "log in HDFS, or in a folder that all of them mount"
            )
    return pieces


def _save(stream: IO[bytes], path: Path) -> int:
    with path.open("wb") as file:
        shutil.copyfileobj(stream, file, _COPY_BYTES)
        return file.tell()
