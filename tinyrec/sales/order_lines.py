"""Order lines: the sales that have a buyer, an order or a price, with a row for each.

The ledger's blocks hold only what the ranks need. These rows have the same keys, and change in the
same transaction, so that they can be found by buyer and by order.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from hashlib import blake2b

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import astuple, replace

from tinyrec.people.forgotten import forgotten_among
from tinyrec.readers.orders import NO_PRICE, Origin
from tinyrec.readers.times import MOST_AHEAD_OF_UTC, SECOND
from tinyrec.sales.identity import ABSENT, CANCELLED, Fact, as_array
from tinyrec.storage.database import bulk
from tinyrec.storage.database.tables import sales_lines, sales_state

TRACKED_BUYER = 4
"""Added to the origin of a line whose buyer came from an event, and so is an id that pages use."""
_MINUTE = 60 * SECOND


class LineState(IntEnum):
    CANCELLED = 0
    COUNTED = 1
    REMOVED = 2
    """Its key is gone. The row stays, since an undo may bring the key back."""


class OrderLine(Struct, gc=False):
    """A row of `sales_lines`. What is not known is empty."""

    key: bytes
    buyer: bytes
    order: bytes
    shop: bytes
    item: bytes
    time: int
    quantity: int
    """Below zero for a return."""
    price: int
    state: int
    origin: int
    order_item: bytes
    """A digest of the order, shop and item, which every source of one sale shares."""

    @property
    def known_by(self) -> int:
        return self.origin % TRACKED_BUYER

    def follow(self, fact: Fact) -> None:
        """Take on what is stored beside its key."""
        if fact == ABSENT:
            self.state = LineState.REMOVED
        elif fact.quantity == CANCELLED:
            self.state = LineState.CANCELLED
        elif fact.minute >= 0:
            self.state, self.quantity = LineState.COUNTED, fact.quantity
            if self.time // _MINUTE != fact.minute:
                self.time = fact.minute * _MINUTE


def order_items(lines: pa.Table) -> list[bytes]:
    """Each line's `order_item`."""
    parts = (lines[name].cast(pa.binary()) for name in ("order_prefix", "order", "shop", "item"))
    names = pc.binary_join_element_wise(*parts, b"\0").to_pylist()
    return [
        blake2b(name, digest_size=8).digest() if has_order else b""
        for name, has_order in zip(names, pc.not_equal(lines["order"], "").to_pylist(), strict=True)
    ]


def have_details(lines: pa.Table) -> pa.Array:
    """Which lines say more than the ledger keeps."""
    has_id = pc.or_(pc.not_equal(lines["buyer"], ""), pc.not_equal(lines["order"], ""))
    return pc.or_(has_id, pc.not_equal(lines["price"], NO_PRICE))


def as_order_lines(lines: pa.Table) -> list[OrderLine]:
    """The lines are `Changes.described`."""
    texts = (lines[n].cast(pa.binary()).to_pylist() for n in ("buyer", "order", "shop", "item"))
    numbers = (lines[name].to_pylist() for name in ("time", "quantity", "price"))
    states, origins = [LineState.COUNTED] * len(lines), lines["origin"].to_pylist()
    columns = lines["key"].to_pylist(), *texts, *numbers, states, origins, order_items(lines)
    found = list(map(OrderLine, *columns))
    for line, fact in zip(found, as_array(lines["fact"]).tolist(), strict=True):
        if fact[1] != line.quantity or fact[0] != line.time // _MINUTE:
            line.follow(Fact(*fact))
    return found


def lines_with(
    connection: sa.Connection, column: sa.Column[bytes], values: Iterable[bytes]
) -> list[OrderLine]:
    return [OrderLine(*row) for row in bulk.rows_with(connection, column, values)]


def all_lines(connection: sa.Connection, at_once: int) -> Iterator[list[OrderLine]]:
    query = sales_lines.select().where(sales_lines.c.state != LineState.REMOVED)
    with connection.execute(query, execution_options={"yield_per": at_once}) as found:
        for rows in found.partitions(at_once):
            yield [OrderLine(*row) for row in rows]


def describe(connection: sa.Connection, lines: list[OrderLine], new_keys: set[bytes]) -> None:
    """Store the lines of new sales. Those of known ones fill in or correct what is stored."""
    known = (line.key for line in lines if line.key not in new_keys)
    stored = {line.key: line for line in lines_with(connection, sales_lines.c.digest, known)}
    lines = [_over(stored[line.key], line) if line.key in stored else line for line in lines]
    _give_returns_their_buyers(connection, lines)
    _anonymise_forgotten(connection, lines)
    store(connection, [line for line in lines if line != stored.get(line.key)])


def follow_changes(connection: sa.Connection, changes: pa.Table, is_undo: bool = False) -> None:
    """Keep the stored lines in step with their keys. The rows are those of `Changes`."""
    facts = map(Fact._make, as_array(changes["after"]).tolist())
    after = dict(zip(changes["key"].to_pylist(), facts, strict=True))
    for line in (lines := lines_with(connection, sales_lines.c.digest, after)):
        line.follow(after[line.key])
    store(connection, lines)
    if is_undo:
        gone = (line.key for line in lines if line.state == LineState.REMOVED)
        bulk.delete_with(connection, sales_lines.c.digest, gone)


def store(connection: sa.Connection, lines: Sequence[OrderLine]) -> None:
    """It needs the ledger's lock."""
    if not lines:
        return
    bulk.put(connection, sales_lines, list(map(astuple, lines)))
    origins = sum({1 << line.known_by for line in lines if line.order_item})
    changed = {
        "line_changes": sales_state.c.line_changes + len(lines),
        "line_origins": sales_state.c.line_origins.bitwise_or(origins),
    }
    connection.execute(sales_state.update().values(changed))


def anonymous(line: OrderLine) -> OrderLine:
    """The order goes too, since the shop's own records name its buyer."""
    return replace(line, buyer=b"", order=b"")


def _over(stored: OrderLine, given: OrderLine) -> OrderLine:
    is_tracked = stored.origin >= TRACKED_BUYER and given.origin < TRACKED_BUYER
    buyer_of = stored if stored.buyer and (is_tracked or not given.buyer) else given
    order_of = given if given.order and given.known_by != Origin.EVENT else stored
    order_of = order_of if order_of.order_item else given
    return replace(
        given,
        buyer=buyer_of.buyer,
        order=order_of.order,
        order_item=order_of.order_item,
        origin=order_of.known_by + buyer_of.origin - buyer_of.known_by,
        price=stored.price if given.price == NO_PRICE else given.price,
        time=stored.time if stored.time // _MINUTE == given.time // _MINUTE else given.time,
    )


def _give_returns_their_buyers(connection: sa.Connection, lines: list[OrderLine]) -> None:
    returns = [line for line in lines if line.quantity < 0 and line.order_item and not line.buyer]
    if returns:
        sales = lines_with(connection, sales_lines.c.order_item, {r.order_item for r in returns})
        buyers = {line.order_item: line.buyer for line in (*sales, *lines) if line.buyer}
        for line in returns:
            line.buyer = buyers.get(line.order_item, b"")


def _anonymise_forgotten(connection: sa.Connection, lines: list[OrderLine]) -> None:
    if forgotten := forgotten_among(connection, (line.buyer.decode() for line in lines)):
        for place, line in enumerate(lines):
            time = line.time if line.origin >= TRACKED_BUYER else line.time - MOST_AHEAD_OF_UTC
            if (buyer := line.buyer.decode()) in forgotten and time <= forgotten[buyer]:
                lines[place] = anonymous(line)
