"""Whether the item of a row can be bought, as stock files and feeds say it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers import advice, roles
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.event_names import fold_event
from tinyrec.readers.quantities import FLAG_WORDS, NumberReader
from tinyrec.readers.values import Mask, as_bytes, convert_distinct, is_blank

ROLES = (roles.AVAILABLE, roles.STOCK, roles.SOLD_OUT)

_AVAILABLE = re.compile(
    r"instock|available.*|(on)?backorder|preorder|presale|(limited|low)(stock|availability)?"
    r"|onlineonly|madetoorder|buildtoorder|active|enabled|publish(ed)?|live|ja|oui|si"
)
_UNAVAILABLE = re.compile(
    r"outofstock|oos|out|soldout|nostock|(not|un)(available|instock|stocked|published)"
    r"|discontinued|instoreonly|inactive|disabled|draft|archived|hidden|deleted|nein|non"
)


def are_available(batch: RecordBatch, sieve: Sieve) -> Mask:
    """Availability outranks a count. Where neither is given, the item is not being tracked."""
    available = np.ones(len(batch.lines), bool)
    for role in filter(batch.columns.__contains__, ("stock", "available", "sold_out")):
        read = _says_sold_out if role == "sold_out" else _says_available
        cells = as_bytes(batch.columns[role])
        if role == "stock" and "available" in batch.columns:
            cells = pc.if_else(is_blank(batch.columns["available"]), cells, b"")
        said = sieve.accept(role, convert_distinct(cells, read, pa.bool_()))
        if role == "sold_out":
            available &= ~said.fill_null(False).to_numpy(zero_copy_only=False)
        else:
            available = said.fill_null(pa.array(available)).to_numpy(zero_copy_only=False)
    return available


def tells_of_stock(status: str) -> bool:
    """A list of what is sold out may well call every product `active`."""
    word = re.sub(r"[\s_-]", "", fold_event(status))
    return bool(_UNAVAILABLE.fullmatch(word)) or word in ("instock", "available")


def _says_available(text: str) -> bool | None:
    word = re.sub(r"^https?://schema.org/|[\s_-]", "", fold_event(text))
    if word in ("", "n/a", "na", "nan", "null", "none", "unlimited", "parent"):
        return None
    if _AVAILABLE.fullmatch(word) or _UNAVAILABLE.fullmatch(word):
        return bool(_AVAILABLE.fullmatch(word))
    try:
        # Whatever a mark between digits means, the count is above zero or is not.
        return NumberReader("decimals", "decimals").amount(FLAG_WORDS.get(word, text)) > 0
    except BadValueError:
        raise BadValueError(
            f"says neither in stock nor out of stock; {advice.IGNORE_AVAILABILITY()}"
        ) from None


def _says_sold_out(text: str) -> bool | None:
    if _UNAVAILABLE.fullmatch(word := re.sub(r"[\s_-]", "", fold_event(text))) or word == "x":
        return True
    return not _AVAILABLE.fullmatch(word) and _says_available(text)
