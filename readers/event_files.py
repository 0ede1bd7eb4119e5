"""Files of events: JSON Lines, a JSON array, or anything flat."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from readers.batch import EventChoice
from readers.columns import ColumnChoice
from readers.errors import InputError
from readers.event_fields import ROLES, EventReader, Numbering
from readers.event_records import from_json, from_rows
from readers.events import Event
from readers.files import find_files, open_bytes
from readers.inputs import Inputs
from readers.json_layout import JsonLayout
from readers.json_records import BLOCK_BYTES
from readers.pieces import Piece, find_layout, head_of, read_batches
from readers.progress import Progress
from readers.report import PieceReport
from readers.text import Advance, read_blocks

MAX_ARRAY_BYTES = 256 << 20
_OPENS_ARRAY = re.compile(r"\ufeff?\s*\[\s*[{\]]")


class EventFiles(Inputs):
    def __init__(self, patterns: Iterable[str], reader: EventReader, encoding: str | None) -> None:
        self._reader, self._encoding = reader, encoding or "utf-8"
        paths, choice = find_files(patterns), ColumnChoice(ROLES, reader.columns)
        self._arrays = [path for path in paths if self._is_array(path)]
        found = {p: find_layout(p, choice, encoding) for p in paths if p not in self._arrays}
        super().__init__({path: layout for path, layout in found.items() if layout}, paths)
        for path, layout in self.layouts.items():
            if not isinstance(layout, JsonLayout):
                check_type_is_told(str(path), layout.roles, reader)

    def events(self, progress: Progress) -> Iterator[Event]:
        progress.begin("Reading", sum(p.stat().st_size for p in [*self.layouts, *self._arrays]))
        for _, piece, report in self._pieces():
            yield from self._of_piece(piece, report, progress.advance)
        for path in self._arrays:
            records = enumerate(map(bytes, self._elements(path)), 1)
            report = self._report_on(str(path))
            yield from from_json(records, self._reader, Numbering(self._reader), report)
            progress.advance(path.stat().st_size)

    def _of_piece(self, piece: Piece, report: PieceReport, advance: Advance) -> Iterator[Event]:
        numbering = Numbering(self._reader)
        if not isinstance(layout := piece.layout, JsonLayout):
            batches = read_batches(piece, EventChoice((), ""), report, advance, whole=True)
            return from_rows(batches, self._reader, numbering, report)
        # Each type of event has keys of its own, so only those that were mapped are fixed.
        keys = layout.keys | layout.entry_keys
        reader = replace(self._reader, columns={role: keys[role] for role in self._reader.columns})
        blocks = read_blocks(layout.file, piece.start, piece.end, BLOCK_BYTES, report, advance)
        lines = (
            line
            for block in blocks
            for line in enumerate(block.text.split(b"\n"), block.first_line)
        )
        return from_json(lines, reader, numbering, report)

    def _is_array(self, path: Path) -> bool:
        return bool(_OPENS_ARRAY.match(head_of(path).decode(self._encoding, "replace")))

    def _elements(self, path: Path) -> list[msgspec.Raw]:
        with open_bytes(str(path)) as (stream, _):
            if len(text := stream.read(MAX_ARRAY_BYTES + 1)) > MAX_ARRAY_BYTES:
                raise InputError(
                    f"{path}: a JSON array may have {MAX_ARRAY_BYTES >> 20} MiB; "
                    "save one object a line (jq -c '.[]')"
                )
        try:
            recoded = text.decode(self._encoding).encode().removeprefix(codecs.BOM_UTF8)
            return msgspec.json.decode(recoded, type=list[msgspec.Raw])
        except UnicodeError:
            raise InputError(f"{path}: is not {self._encoding} text; check --encoding") from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path}: is not a whole JSON array: {error}") from None


def check_type_is_told(source: str, roles: Iterable[str], reader: EventReader) -> None:
    if not {"type", "click"} & {*roles, *reader.fixed}:
        raise InputError(
            f"{source}: no column says what type of event a row is. Map one with --columns "
            "type=NAME or click=NAME, or give all one type, as in --set type=order"
        )
