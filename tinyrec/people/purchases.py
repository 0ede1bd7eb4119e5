"""What people bought and kept: their order lines, less those that were cancelled or returned."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import starmap

import sqlalchemy as sa

from hbase_schema.histories import ITEMS_OF_A_KIND
from tinyrec.sales.order_lines import LineState, OrderLine
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.database.tables import sales_lines

LATEST_LINES = ITEMS_OF_A_KIND
"""How many of a buyer's lines their history is made from."""
_BUYERS_AT_ONCE, _LINES_AT_ONCE = 128, 4 * LATEST_LINES


def without_returns(lines: Iterable[OrderLine]) -> list[OrderLine]:
    """The sales of which some units were kept.

    A return takes its units from the lines of its order. If that has none, as with a credit note,
    it takes them from the buyer's latest earlier purchases of the item.
    """
    lines = [line for line in lines if line.state == LineState.COUNTED]
    sales = [line for line in lines if line.quantity > 0]
    if not (returns := [line for line in lines if line.quantity < 0]):
        return sales
    left, by_name = {id(line): line.quantity for line in sales}, defaultdict(list)
    for line in sorted(sales, key=lambda line: (line.time, line.key), reverse=True):
        for name in names_of(line):
            by_name[name].append(line)
    for returned in sorted(returns, key=lambda line: (line.time, line.key)):
        units, of_buyer = -returned.quantity, by_name.get(_purchase_name(returned), ())
        earlier = (line for line in of_buyer if line.time <= returned.time)
        for line in by_name.get(returned.order_item) or earlier:
            taken = min(units, left[id(line)])
            left[id(line)], units = left[id(line)] - taken, units - taken
    return [line for line in sales if left[id(line)]]


def names_of(line: OrderLine) -> list[bytes]:
    """A return can bear only on the lines that share one of these with it."""
    return [name for name in (line.order_item, _purchase_name(line)) if name]


def _purchase_name(line: OrderLine) -> bytes:
    return line.buyer and b"\0".join([line.buyer, line.shop, line.item])


def latest_lines(connection: sa.Connection, buyers: Collection[str]) -> dict[str, list[OrderLine]]:
    """A query does for many buyers. One with very many lines gets a query for only their latest."""

    def select(condition: str, ending: str) -> list[OrderLine]:
        query = f"SELECT * FROM sales_lines WHERE {condition} AND state = {LineState.COUNTED:d}"
        return list(starmap(OrderLine, connection.exec_driver_sql(f"{query} {ending}").all()))

    found, left = defaultdict[str, list[OrderLine]](list), sorted(map(str.encode, buyers))
    at_once, dialect = _BUYERS_AT_ONCE, dialect_of(connection)
    while left:
        some, lines = left[:at_once], []
        if len(some) > 1:
            [condition] = dialect.conditions(sales_lines.c.buyer, some)
            lines = select(condition, f"ORDER BY buyer LIMIT {_LINES_AT_ONCE}")
        if len(some) == 1 or len(lines) == _LINES_AT_ONCE:  # the last buyer's were cut short
            last = lines[-1].buyer if lines else some[0]
            some, lines = some[: some.index(last) + 1], [one for one in lines if one.buyer != last]
            newest = f"ORDER BY time DESC, digest DESC LIMIT {LATEST_LINES}"
            lines += select(f"buyer = {dialect.literal(last)}", newest)
            at_once = at_once if len(some) > 2 else 1  # where most buyers are large, it is no gain
        del left[: len(some)]
        for line in lines:
            found[line.buyer.decode()].append(line)
    for own in (own for own in found.values() if len(own) > LATEST_LINES):
        own[:] = sorted(own, key=lambda line: (line.time, line.key))[-LATEST_LINES:]
    return found
