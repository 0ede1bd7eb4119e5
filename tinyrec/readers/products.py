"""Rows that describe a product: its texts, categories, prices, stock and attributes."""

import html
import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers import items, roles, stock
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.doubtful_values import doubt_ids
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.layouts import Layout
from tinyrec.readers.quantities import NumberReader
from tinyrec.readers.report import PieceReport
from tinyrec.readers.roles import OF_STOCK, ColumnRole
from tinyrec.readers.times import SECOND, TimeReader
from tinyrec.readers.values import as_bytes, as_mask, convert_distinct, distinct_texts, read_id

ROLES = (
    *items.ITEM_ROLES,
    *(roles.TITLE, roles.PICTURE, roles.LINK, roles.DESCRIPTION, roles.BRAND, roles.TAGS),
    *(roles.CATEGORY, roles.GROUP, roles.PRICE, roles.OLD_PRICE, roles.ADDED),
    *(roles.SALE_PRICE, roles.SALE_START, roles.SALE_END),
    *stock.ROLES,
)
SKU = ColumnRole("sku", ())
ROLES_OF_EXPORTS = (SKU, ColumnRole("count", ()))
"""A variant's SKU, and a count that need not decide availability."""
PLACEMENT_ROLES = (*items.ITEM_ROLES, roles.CATEGORY.needed)
ATTRIBUTE = "attribute "
"""Before an attribute's name, it makes the name of a role."""

MAX_BYTES = {"title": 1024, "picture": 2048, "link": 2048, "brand": 256}
MAX_VALUES = 100
"""Of an item's categories, and of its tags."""
MAX_PRICE = 10**12

_DESCRIPTION_CHARACTERS = 2000
_TAG_CHARACTERS = 100
_ADDRESSES = {"picture": r"(https?://|/|data:image/)", "link": r"(https?://|/)"}
_FIRST_PICTURE = re.compile(
    r"""[\s\['"]*((?i:data:).*|.*?)(['"]?\s*[,;|]\s*['"]?(?i:https?://|/).*|\s+(?i:https?://).*|['"]?\]?)""",
    re.DOTALL,
)
_MARKUP = re.compile(r"(?is)<(script|style)\b.*?(</\1>|$)|</?[a-z!][^<>]*>|\\n")
_QUOTED = re.compile(r"""(['"])((?:\\.|[^\\])*?)\1""")
_CURRENCY = re.compile(r"\b[A-Z]{3}\b|[£€₹$¥]")
_CURRENCY_SIGNS = {"£": "GBP", "€": "EUR", "₹": "INR"}
_SHARED_SIGNS = {"$", "¥"}
"""Each could be any of several currencies, but none of those above."""
_NO_VALUE = ("", "n/a", "na", "nan", "null", "none", "-")
_DAY = 86_400
_TEXTS = pa.list_(pa.string())


@dataclass
class ProductRows:
    columns: dict[str, list[Any]]
    """By field or role. It has only those that the file has."""
    skipped: list[tuple[str, str]]
    """The shops and items of bad records, where those could be read."""
    currencies: set[str] = field(default_factory=set)


def read_products(batch: RecordBatch, report: PieceReport, layout: Layout) -> ProductRows:
    """A bad id, title, category or stock makes a record bad. Any other bad value is left out."""
    sieve, cells = Sieve(batch, report), layout.cells
    columns = items.read_item_columns(batch, sieve)

    def read(role: str, convert: Callable[[str], object], to: pa.DataType, vital: bool) -> None:
        if role in batch.columns:
            converted = convert_distinct(as_bytes(batch.columns[role]), convert, to)
            for reason, rows in () if vital else converted.faults.items():
                sieve.doubt(role, f"{reason}, and is left out", rows)
            columns[role] = sieve.accept(role, converted) if vital else converted.values

    for role in ("title", "link", "brand"):
        read(role, partial(text_of, max_bytes=MAX_BYTES[role]), pa.string(), role != "brand")
    read("picture", _picture, pa.string(), vital=True)
    has_lists = layout.mapping.export.lists_categories
    read("category", partial(_categories, has_lists=has_lists), _TEXTS, vital=True)
    read("description", description_of, pa.string(), vital=False)
    read("tags", lambda text: tags_of(_listed(text) or [text]), _TEXTS, vital=False)
    for role in ("group", "sku"):
        read(role, partial(_group, layout.mapping.export.maker), pa.string(), vital=False)
    for role in ("price", "sale_price", "old_price"):
        read(role, partial(price_of, numbers=cells.amounts), pa.float64(), vital=False)
    read("added", partial(time_of, times=cells.times), pa.int64(), vital=False)
    for role in ("sale_start", "sale_end"):
        read(role, partial(_sale_period, role, cells.times), pa.list_(pa.float64()), vital=False)
    for role in batch.columns:
        if role.startswith(ATTRIBUTE):
            read(role, partial(text_of, max_bytes=MAX_BYTES["title"]), pa.string(), vital=False)
    for role in filter(columns.__contains__, _ADDRESSES):
        is_usable = pc.match_substring_regex(columns[role], address_pattern(role))
        reason = "starts with neither http://, https:// nor /, and is left out"
        sieve.doubt(role, reason, ~as_mask(is_usable))
        columns[role] = pc.if_else(is_usable, columns[role], "")
    if "category" in columns:
        doubt_ids(sieve, "category", pc.binary_join(columns["category"], ","))
    columns |= _stock(batch, sieve, cells.quantities)
    table = pa.table(_with_sale_period(columns))
    skipped = table.select(["shop", "item"]).filter(~sieve.kept).drop_null().to_pydict()
    return ProductRows(
        table.filter(sieve.kept).to_pydict(),
        list(zip(skipped["shop"], skipped["item"], strict=True)),
        currencies_in(distinct_texts(batch.columns["price"])) if "price" in columns else set(),
    )


def text_of(text: str, max_bytes: int) -> str:
    if len(text.encode()) > max_bytes:
        raise BadValueError(f"is longer than {max_bytes:,} bytes")
    text = text.strip()
    return re.sub(r"\s*[\r\n]\s*", " ", text) if "\n" in text or "\r" in text else text


def address_pattern(role: str) -> str:
    return f"(?i)^({_ADDRESSES[role]}|$)"


def description_of(text: str) -> str:
    """Its first words, without markup."""
    plain = html.unescape(_MARKUP.sub(" ", text[: 20 * _DESCRIPTION_CHARACTERS]))
    return " ".join(plain.split())[:_DESCRIPTION_CHARACTERS]


def tags_of(texts: Iterable[str]) -> list[str]:
    tags = (tag.strip()[:_TAG_CHARACTERS] for text in texts for tag in re.split("[,;|]", text))
    return list(dict.fromkeys(filter(None, tags)))[:MAX_VALUES]


def categories_of(names: Iterable[str]) -> list[str]:
    found = {read_id(name, items.MAX_CATEGORY_BYTES) for name in names if name}
    if len(found) > MAX_VALUES:
        raise BadValueError(f"has more than {MAX_VALUES} names")
    return sorted(found)


def price_of(text: str, numbers: NumberReader) -> float | None:
    if text.strip().lower() in _NO_VALUE:
        return None
    if not 0 <= (price := numbers.amount(text.strip())) <= MAX_PRICE:
        raise BadValueError(f"is not from 0 to {MAX_PRICE:,}")
    return float(price)


def time_of(text: str, times: TimeReader) -> int | None:
    if not text.strip():
        return None
    if not 0 < (seconds := times.read(text) // SECOND) < 1 << 32:
        raise BadValueError("is not between 1970 and 2106")
    return seconds


def currencies_in(prices: Iterable[str]) -> set[str]:
    found = set(_CURRENCY.findall(" ".join(price for price in prices if re.search(r"\d", price))))
    return {_CURRENCY_SIGNS.get(sign, sign) for sign in found}


def one_currency(known: str, found: set[str]) -> str:
    """The catalog's currency, if prices that name those can join it. It is empty if unknown."""
    codes, signs = (found - _SHARED_SIGNS) | ({known} - {""}), found & _SHARED_SIGNS
    if len(codes) > 1 or len(signs) > 1 or (signs and codes & {*_CURRENCY_SIGNS.values()}):
        if not known:
            raise BadValueError(f"in {' and '.join(sorted(found))}, and a catalog has one currency")
        raise BadValueError(f"in {min(found - {known})}, and the catalog's are in {known}")
    return min(codes, default="")


def _listed(text: str) -> list[str] | None:
    """The values of an array, as JSON or `spell` writes one."""
    if not text.startswith("["):
        return None
    with suppress(msgspec.DecodeError):
        return list(map(str, msgspec.json.decode(text, type=list[str | int])))
    if text.startswith(("['", '["')) and text.endswith("]"):
        return [re.sub(r"\\(.)", r"\1", found[2]) for found in _QUOTED.finditer(text)]
    return None


def _categories(text: str, has_lists: bool) -> list[str]:
    if (names := _listed(text)) is None and has_lists:
        names = [name.strip().replace("\\,", ",") for name in re.split(r"(?<!\\),", text)]
    return categories_of([text] if names is None else names)


def _picture(text: str) -> str:
    """The first, where a cell has several. An address may itself have commas, as `w_90,h_90`."""
    if re.search(r"""[\s\[\]'",;|]""", text):
        first = _FIRST_PICTURE.fullmatch(text[: 2 * MAX_BYTES["picture"]].strip())
        text = first[1].replace("\\,", ",") if first else text
    return text_of(text, MAX_BYTES["picture"])


def _group(maker: str, text: str) -> str:
    """WooCommerce names a parent that has no SKU as `id:12`, and shops write 0 for no parent."""
    text = text.removeprefix("'").removeprefix("id:" if maker == "woocommerce" else "")
    return "" if text.strip().lower() in (*_NO_VALUE, "0") else read_id(text)


def _sale_period(role: str, times: TimeReader, text: str) -> list[float]:
    """Its start and end in seconds. A Merchant feed has both in one cell, as `START/END`."""
    start, end = ("", text) if role == "sale_end" else [*re.split(r"/(?=\d{4}-)", text), ""][:2]
    last_day = _DAY * (":" not in end)
    return [
        times.read_bound(start) / SECOND if start.strip() else -math.inf,
        times.read_bound(end) / SECOND + last_day if end.strip() else math.inf,
    ]


def _with_sale_period(columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """`sale_start` and `sale_end` become seconds. A sale with an unreadable date is none."""
    periods = [columns.pop(role) for role in ("sale_start", "sale_end") if role in columns]
    if not periods or "sale_price" not in columns:
        return columns
    starts, ends = ([pc.list_element(one, place) for one in periods] for place in (0, 1))
    start = pc.max_element_wise(*starts, skip_nulls=False)
    sale = pc.if_else(start.is_valid(), columns["sale_price"], None)
    dates = {"sale_start": start, "sale_end": pc.min_element_wise(*ends)}
    return columns | dates | {"sale_price": sale}


def _stock(batch: RecordBatch, sieve: Sieve, numbers: NumberReader) -> dict[str, pa.Array]:
    given, found = batch.columns, {}
    if given.keys().isdisjoint(OF_STOCK):
        return {}
    available = stock.are_available(batch, sieve)
    is_said = np.zeros(len(available), bool)
    if (counts := given.get("stock", given.get("count"))) is not None:
        read = convert_distinct(as_bytes(counts), partial(_count, numbers), pa.int64())
        found["stock"] = read.values
        for rows in read.faults.values():  # a word, such as `in stock`
            is_said |= rows
    for role in given.keys() & {"available", "sold_out"}:
        is_said |= pc.binary_length(as_bytes(given[role])).to_numpy() > 0
    if given.keys().isdisjoint(("count", "unpublished")):  # an export speaks for every row
        cells = [as_bytes(given[role]) for role in given.keys() & OF_STOCK]
        joined = pc.binary_join_element_wise(*cells, b"")
        found["stock_unknown"] = convert_distinct(joined, _is_placeholder, pa.bool_()).values
    if "unpublished" in given:
        found["unpublished"] = given["unpublished"]
    if is_said.any() or given.keys() & {"available", "sold_out"}:
        found["available"] = pa.array(available, mask=~is_said)
    return found


def _is_placeholder(text: str) -> bool:
    """Unlike an empty cell, `N/A` must not put a sold-out item back on sale."""
    return text.strip().lower() in _NO_VALUE[1:]


def _count(numbers: NumberReader, text: str) -> int | None:
    if text.strip().lower() in _NO_VALUE:
        return None
    return max(-(10**9), min(math.ceil(numbers.amount(text.strip())), 10**9))
