"""A file of items to hide: a table with a header, or else a `SHOP:ITEM` on each line."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.ids import Item
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.csv_layout import CsvLayout
from tinyrec.readers.errors import BadValueError, InputError
from tinyrec.readers.files import compressed_opener
from tinyrec.readers.inputs import FileKind, GivenFiles, InputFiles
from tinyrec.readers.items import ITEM_ROLES, read_item_columns
from tinyrec.readers.report import Finding, PieceReport, Report
from tinyrec.readers.values import as_bytes, as_mask, convert_distinct, read_id
from tinyrec.rules.rulebook import MAX_RULES, Change, Rulebook
from tinyrec.serving.arguments import invalid
from tinyrec.serving.errors import ServiceError

_FEW_ITEMS = 10
_WITHOUT = {"shop": "no shop column, so an item counts in every shop"}
_KIND = FileKind("item", "Reading the items", ITEM_ROLES, _WITHOUT)


class ItemFile(NamedTuple):
    items: list[Item]
    report: Report
    ends_within_line: bool

    def replace_list(self, rulebook: Rulebook, name: str, slot: str) -> Change:
        """After an error, the rulebook must not be stored.

        A list may rightly shrink by any amount, so its size alone does not show a cut-off file.
        """
        change = rulebook.set_list(name, slot, self.items)
        shown_again = len(change.removed)
        if self.ends_within_line and shown_again > max(len(self.items), _FEW_ITEMS):
            raise invalid(
                f"the file seems cut off: its last line has no line end, and {shown_again:,}"
                " items would be shown again. Nothing has changed. If it is whole, end that line"
            )
        return change

    @property
    def findings(self) -> dict[str, dict[str, Finding]]:
        return {"bad": self.report.bad, "doubts": self.report.doubts}


def read_items(files: GivenFiles) -> ItemFile:
    no_header = None
    try:
        inputs = InputFiles(files, _KIND)
    except InputError as error:
        inputs, no_header = _lines_of(files, error), error
    items: dict[Item, None] = {}
    for _, batch, piece in inputs.batches():
        found = _in_lines(batch, piece, no_header) if no_header else _in_columns(batch, piece)
        items |= dict.fromkeys(found)
        if len(items) > MAX_RULES:
            raise InputError(f"{piece.path}: a list may have {MAX_RULES:,} items")
    return ItemFile(list(items), inputs.report, any(map(_ends_within_line, inputs.layouts)))


def _ends_within_line(path: Path) -> bool:
    """A compressed or Parquet file that is cut off cannot be read at all."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4))
        end = file.read().rstrip(b"\0")  # as after a line end in UTF-16
    return not (compressed_opener(path.name) or end.endswith((b"\n", b"\r", b"PAR1")))


def _lines_of(files: GivenFiles, no_header: InputError) -> InputFiles:
    if not files.columns:
        inputs = InputFiles(replace(files, columns={"item": "1"}, note=lambda _: None), _KIND)
        if all(
            isinstance(one, CsvLayout) and one.names == ["1"] for one in inputs.layouts.values()
        ):
            files.note("Each line is SHOP:ITEM.")
            return inputs
    raise no_header


def _in_columns(batch: RecordBatch, report: PieceReport) -> list[Item]:
    sieve = Sieve(batch, report)
    columns = read_item_columns(batch, sieve)
    if "shop" not in batch.columns:
        has_colon = as_mask(pc.match_substring(columns["item"], ":"))
        sieve.doubt("item", "has a colon, kept as part of the id; a shop needs a column", has_colon)
    return list(map(Item, *(columns[r].filter(sieve.kept).to_pylist() for r in ("shop", "item"))))


def _in_lines(batch: RecordBatch, report: PieceReport, no_header: InputError) -> list[Item]:
    lines, sieve = as_bytes(batch.columns["item"]), Sieve(batch, report)
    if pc.match_substring_regex(lines, r"[;|\t]").true_count:  # it is a table after all
        raise no_header
    items = sieve.accept("item", convert_distinct(lines, _line, pa.list_(pa.string())))
    return [Item(*ids) for ids in items.filter(sieve.kept).to_pylist()]


def _line(text: str) -> list[str]:
    """Or an error page, saved in the list's place, would pass for one and replace it."""
    if re.search(r'[\s<>{}"]', text.strip()):
        raise BadValueError("holds a space or markup; for such ids, put the header itemid above")
    try:
        shopid, itemid = Item.parse(text.strip().encode(), "a line")
    except ServiceError:
        raise BadValueError("is not SHOP:ITEM, with ids of 1 to 128 bytes") from None
    return [shopid and read_id(shopid), read_id(itemid)]
