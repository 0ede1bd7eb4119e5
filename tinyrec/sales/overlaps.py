"""Count a sale once, though an event, a file and a table each know it by something else.

An order's lines of one item belong to one `Origin`. The first to bring them keeps them, with two
exceptions. An event gives way to a file or a table, which can correct it later. And a line that is
cancelled takes back the sale, wherever that came from.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import pyarrow as pa
import sqlalchemy as sa

from tinyrec.people.forgotten import forgotten_among
from tinyrec.readers.orders import Origin
from tinyrec.readers.sales import Traits
from tinyrec.readers.times import SECOND
from tinyrec.sales.order_lines import TRACKED_BUYER, LineState, OrderLine, lines_with, order_items
from tinyrec.storage.database.tables import sales_lines

_DAY = 86_400 * SECOND
_SALE_WINDOW = 30 * _DAY
"""One source may date an order by its payment. Further apart, a number has been used again."""
_RETURN_WINDOW = _DAY
"""An order can have several returns."""
_COLUMNS = ("key", "time", "quantity", "traits", "usable", "buyer", "origin")


@dataclass
class Overlap:
    lines: pa.Table
    """As they were given, but that those which another origin keeps are not usable."""
    displaced: list[OrderLine] = field(default_factory=list)
    """The stored lines that give way."""
    renamed: list[OrderLine] = field(default_factory=list)
    """The stored lines that an event has told the buyer of."""
    taken_over: int = 0
    """How many of the lines take the place of stored ones."""
    taken_back: int = 0


def find_overlap(connection: sa.Connection, lines: pa.Table, origin: int) -> Overlap:
    """The lines are from `with_keys`, and all have that origin."""
    names, stored = order_items(lines), defaultdict[bytes, list[OrderLine]](list)
    for line in lines_with(connection, sales_lines.c.order_item, set(names) - {b""}):
        if line.known_by != origin and line.state != LineState.REMOVED:
            stored[line.order_item].append(line)
    if not stored:
        return Overlap(lines)
    keys, times, quantities, traits, usable, buyers, origins = (
        lines[name].to_pylist() for name in _COLUMNS
    )
    overlap, displaced, renamed = Overlap(lines), dict[bytes, OrderLine](), {}
    forgotten = forgotten_among(connection, buyers) if origin == Origin.EVENT else {}
    for row in (row for row, name in enumerate(names) if name in stored and usable[row]):
        near = [line for line in stored[names[row]] if abs(line.time - times[row]) <= _SALE_WINDOW]
        is_cancelled = traits[row] & Traits.CANCELLED
        twins = [line for line in near if _may_be(line, times[row], quantities[row] < 0)]
        if any(line.state == LineState.CANCELLED for line in near):
            usable[row] = False
        elif is_cancelled and not _is_later_refund(keys[row], times[row], twins):
            gone = {line.key: line for line in near if line.key not in displaced}
            overlap.taken_back += sum(line.quantity >= 0 for line in gone.values())
            displaced |= gone
        elif is_cancelled or not twins:
            continue
        elif all(line.known_by == Origin.EVENT for line in twins):
            displaced |= {line.key: line for line in twins}
            overlap.taken_over += 1
            if twins[0].buyer:
                buyers[row], origins[row] = twins[0].buyer.decode(), origin + TRACKED_BUYER
        else:
            usable[row] = False
            if origin == Origin.EVENT and buyers[row] and buyers[row] not in forgotten:
                for line in (line for line in twins if line.order):
                    line.buyer, line.origin = buyers[row].encode(), line.known_by + TRACKED_BUYER
                    renamed[line.key] = line
    for name, values in ("usable", usable), ("buyer", buyers), ("origin", origins):
        column = pa.array(values, lines[name].type)
        lines = lines.set_column(lines.schema.get_field_index(name), name, column)
    overlap.lines, overlap.displaced = lines, list(displaced.values())
    overlap.renamed = list(renamed.values())
    return overlap


def _may_be(stored: OrderLine, time: int, is_return: bool) -> bool:
    if stored.quantity < 0:
        return is_return and abs(stored.time - time) <= _RETURN_WINDOW
    return not is_return


def _is_later_refund(key: bytes, time: int, sales: list[OrderLine]) -> bool:
    """Such a row is a return of its own quantity, which the sale's family makes of it."""
    return any(sale.key[:8] == key[:8] and time - sale.time > _DAY for sale in sales)
