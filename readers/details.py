"""Rows that give an item's title, picture and link."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from readers.batch import Batch, Sieve
from readers.columns import Role
from readers.errors import BadValueError
from readers.items import ROLES as ITEM_ROLES
from readers.items import read_item_columns
from readers.report import PieceReport
from readers.values import as_bytes, as_mask, convert_distinct

_MAX_BYTES = {"title": 1024, "picture": 2048, "link": 2048}
FIELDS = tuple(_MAX_BYTES)
_ADDRESSES = {"picture": r"(https?://|/|data:image/)", "link": r"(https?://|/)"}

ROLES = (
    *ITEM_ROLES,
    Role("title", ("title", "name", "product_name", "item_name", "description")),
    Role("picture", ("picture", "image", "picture_url", "image_url", "image_link", "image_src")),
    Role("link", ("link", "url", "product_url", "item_url", "href")),
)
WITHOUT = {"shop": "no shop column, so the details hold in every shop"}


def read_details(batch: Batch, report: PieceReport) -> pa.Table:
    """It has only the fields that the file has. An address that no page may use is emptied."""
    sieve = Sieve(batch, report)
    columns = read_item_columns(batch, sieve)
    for role in filter(batch.columns.__contains__, FIELDS):
        read = partial(_text, max_bytes=_MAX_BYTES[role])
        texts = convert_distinct(as_bytes(batch.columns[role]), read, pa.string())
        columns[role] = sieve.accept(role, texts)
    for role in filter(columns.__contains__, _ADDRESSES):
        is_usable = pc.match_substring_regex(columns[role], f"(?i)^({_ADDRESSES[role]}|$)")
        reason = "starts with neither http://, https:// nor /, and is left out"
        sieve.doubt(role, reason, ~as_mask(is_usable))
        columns[role] = pc.if_else(is_usable, columns[role], "")
    return pa.table(columns).filter(sieve.kept)


def _text(text: str, max_bytes: int) -> str:
    if len(text.encode()) > max_bytes:
        raise BadValueError(f"is longer than {max_bytes:,} bytes")
    return re.sub(r"\s*[\r\n]\s*", " ", text.strip())
