"""A file of items to hide: a stock file, a table of items, or a `SHOP:ITEM` on each line."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.ids import Item
from tinyrec.readers import stock
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.columns import NONE, MissingColumnError
from tinyrec.readers.errors import BadValueError, InputError
from tinyrec.readers.inputs import FileRows, GivenFiles, InputFiles
from tinyrec.readers.items import ITEM_ROLES, NamedShops, ShopCheck, read_item_columns
from tinyrec.readers.layouts import FileKind, Layout, ends_within_line
from tinyrec.readers.report import Finding, Report
from tinyrec.readers.roles import OF_STOCK
from tinyrec.readers.shapes.csv_header import Table
from tinyrec.readers.values import as_bytes, as_mask, convert_distinct, read_id
from tinyrec.rules.rulebook import MAX_RULES, Change, Rulebook
from tinyrec.serving.arguments import invalid
from tinyrec.serving.errors import ServiceError

ROLES = (*ITEM_ROLES, *stock.ROLES)

_FEW_ITEMS = 10
_WITHOUT = {"shop": "no shop column, so an item counts in every shop"}
_OF_ITEMS = FileKind("item", "Reading the items", ITEM_ROLES, _WITHOUT)
_WITHOUT_STOCK = _WITHOUT | {"available": "no stock column, so every row is hidden"}
_WITH_STOCK = replace(_OF_ITEMS, roles=ROLES, without=_WITHOUT_STOCK, asks_about=("available",))
_HEADER = re.compile(
    r"(?i)([\s_./#()-]*(ids?|skus?|codes?|numbers?|nummer|no|nr|ref|référence|reference|articles?"
    r"|artikel|items?|products?|produkt|produit|producto|código|variants?|names?|title|barcodes?|ean"
    r"|upc|gtin|isbn|mpn|part|model|style|key|slug|out|of|sold|stock|oos|hidden|list|value))+[\s.#):]*"
)
_FAILURE = re.compile(
    r"(?i)unauthori[sz]ed|unauthenticated|forbidden|denied|error|exception|fail(ed|ure)|invalid"
    r"|expired|time.?out|timed.?out|unavailable|not.?(found|allowed|authori)|rate.?limit|throttl"
    r"|too.?many|bad.?(gateway|request)|maintenance|^(null|none|undefined|nan|false|true|ok)$"
    r"|^(40[0-5]|429|50[0-4])$"
)
_FAILURE_LINES = 3


class ItemFile(NamedTuple):
    items: list[Item]
    report: Report
    shops: NamedShops
    ends_within_line: bool
    first_layout: Layout

    def checked(self, stand_for_every_shop: ShopCheck) -> "ItemFile":
        if not (self.items and stand_for_every_shop(self.shops)):
            return self
        return self._replace(items=[Item("", item.itemid) for item in self.items])

    def replace_list(self, rulebook: Rulebook, name: str, slot: str) -> Change:
        """After an error, the rulebook must not be stored.

        A list may rightly shrink by any amount, so its size alone does not show a cut-off file.
        """
        change = rulebook.set_list(name, slot, self.items)
        shown_again = len(change.removed)
        if self.ends_within_line and shown_again > max(self.report.records, _FEW_ITEMS):
            raise invalid(
                f"the file seems cut off: its last line has no line end, and {shown_again:,}"
                " items would be shown again. Nothing has changed. If it is whole, end that line"
            )
        return change

    @property
    def findings(self) -> dict[str, dict[str, Finding]]:
        return {"bad": self.report.bad, "doubts": self.report.doubts}


def read_items(files: GivenFiles, by_stock: bool = True) -> ItemFile:
    """With `by_stock`, an item that any row calls available is left out.

    A file that has its header and no rows gives no items. One with not even that is refused.
    """
    if (given := files.options.columns).keys() & OF_STOCK:  # that column alone then decides
        files = files.with_columns(dict.fromkeys(OF_STOCK, NONE) | given)
    try:
        inputs = InputFiles(files, _WITH_STOCK if by_stock else _OF_ITEMS)
    except MissingColumnError as no_header:
        inputs, shops = _as_lines(files, no_header), NamedShops(are_stores=False)
        items = dict.fromkeys(_in_lines(inputs, no_header))
        shops.ids.update(item.shopid for item in items)
    else:
        inputs.tell_columns()
        items = _in_columns(inputs, shops := NamedShops())
    inputs.judge()
    if not inputs.layouts or 0 < inputs.report.records == inputs.report.bad_records:
        raise inputs.nothing_usable()
    is_cut = any(map(ends_within_line, inputs.layouts.values()))
    return ItemFile(list(items), inputs.report, shops, is_cut, next(iter(inputs.layouts.values())))


def _in_columns(inputs: InputFiles, shops: NamedShops) -> dict[Item, None]:
    items: dict[Item, None] = {}
    available = [np.empty(0, np.int64)]  # as hashes, since a whole feed may be large
    for batch, report, layout, _ in inputs.rows():
        sieve = Sieve(batch, report)
        columns = read_item_columns(batch, sieve)
        if "shop" not in batch.columns:
            has_colon = as_mask(pc.match_substring(columns["item"], ":"))
            reason = "has a colon, kept as part of the id; a shop needs a column"
            sieve.doubt("item", reason, has_colon)
        shops.add(columns["shop"].filter(sieve.kept).unique().to_pylist(), layout)
        if batch.columns.keys() & OF_STOCK and not layout.is_filtered_by(*OF_STOCK):
            in_stock = stock.are_available(batch, sieve) & sieve.kept
            available.append(np.fromiter(map(hash, _items(columns, in_stock)), np.int64))
            sieve.leave_out("in stock", in_stock)
        items |= dict.fromkeys(_items(columns, sieve.kept))
        _check_size(items, report.path)
    is_somewhere = np.isin(np.fromiter(map(hash, items), np.int64), np.concatenate(available))
    return {item: None for item, is_sold in zip(items, is_somewhere, strict=True) if not is_sold}


def _items(columns: dict[str, pa.Array], rows: np.ndarray) -> Iterator[Item]:
    return map(Item, *(columns[role].filter(rows).to_pylist() for role in ("shop", "item")))


def _check_size(items: dict[Item, None] | list[Item], path: str) -> None:
    if len(items) > MAX_RULES:
        raise InputError(f"{path}: a list may have {MAX_RULES:,} items")


def _as_lines(files: GivenFiles, no_header: InputError) -> InputFiles:
    if not files.options.columns:
        with suppress(MissingColumnError):
            inputs = InputFiles(files.with_columns({"item": "1"}), _OF_ITEMS)
            shapes = [layout.shape for layout in inputs.layouts.values()]
            if all(isinstance(shape, Table) and shape.names == ["1"] for shape in shapes):
                files.note("Each line is SHOP:ITEM.")
                return inputs
    raise no_header


def _in_lines(inputs: InputFiles, no_header: InputError) -> list[Item]:
    items: list[Item] = []
    begun = set()
    for rows in inputs.rows():
        if pc.match_substring_regex(as_bytes(rows.batch.columns["item"]), r"[;|\t]").true_count:
            raise no_header  # it is a table after all
        batch = rows.batch if rows.file_number in begun else _below_any_header(rows, inputs)
        begun.add(rows.file_number)
        sieve = Sieve(batch, rows.report)
        lines = convert_distinct(as_bytes(batch.columns["item"]), _line, pa.list_(pa.string()))
        items += [Item(*ids) for ids in sieve.accept("item", lines).filter(sieve.kept).to_pylist()]
        _check_size(items, rows.report.path)
    return items


def _below_any_header(rows: FileRows, inputs: InputFiles) -> RecordBatch:
    """In doubt the first line is an item, since to hide a header by mistake hides nothing."""
    cells = as_bytes(rows.batch.columns["item"])[:100].to_pylist()
    first, *rest = lines = [cell.decode(errors="replace").strip() for cell in cells]
    if len(lines) <= _FAILURE_LINES and _FAILURE.search(first):
        raise InputError(
            f"{rows.report.path}: holds {first[:60]!r}, which looks like a failed download, so "
            "nothing has changed. If that is an item, put the header itemid above it"
        )
    has_other_form = re.fullmatch(r"[^\W\d_a-z][^\W\d_]+", first) and all(
        re.search(r"\d", line) for line in rest
    )
    is_phrase = re.fullmatch(r"[^\W\d]+( [^\W\d]+)+", first)
    if not (_HEADER.fullmatch(first[:60]) or (rest and (has_other_form or is_phrase))):
        return rows.batch
    inputs.given.note(f"The first line, {first[:60]!r}, is taken for a header.")
    rows.report.records -= 1
    return rows.batch.take(np.arange(1, len(rows.batch.lines)))


def _line(text: str) -> list[str]:
    """Or an error page, saved in the list's place, would pass for one and replace it."""
    if re.search(r'[\s<>{}"]', text.strip()):
        raise BadValueError("holds a space or markup; for such ids, put the header itemid above")
    try:
        shopid, itemid = Item.parse(text.strip().encode(), "a line")
    except ServiceError:
        raise BadValueError("is not SHOP:ITEM, with ids of 1 to 128 bytes") from None
    return [shopid and read_id(shopid), read_id(itemid)]
