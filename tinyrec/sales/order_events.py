"""Order events as sales. A line is known as in a file whose id is the order's."""

from collections.abc import Sequence

import pyarrow as pa
import sqlalchemy as sa

from tinyrec.readers.events import Event, is_return, person_of, time_of
from tinyrec.readers.orders import NO_PRICE, PRICE_UNITS, Origin
from tinyrec.sales.identity import with_digests, with_keys
from tinyrec.sales.order_lines import TRACKED_BUYER
from tinyrec.sales.recording import Recorder


def record_orders(connection: sa.Connection, orders: Sequence[Event]) -> None:
    """The caller has the ledger's lock. To record an order again changes nothing."""
    lines = [
        {
            "source": number,
            "time": time_of(order),
            "shop": item.shopid,
            "item": item.itemid,
            "quantity": -abs(item.quantity) if is_return(item) else item.quantity,
            "known_as": f"e{order.id}" if is_return(item) else f"i{order.order_id}",
            "traits": 0,
            "mark": 0,
            "line": line,
            "usable": True,
            "buyer": person_of(order),
            "order": order.order_id,
            "order_prefix": "",
            "price": NO_PRICE
            if item.amount is None
            else round(abs(item.amount) * PRICE_UNITS) // max(abs(item.quantity), 1),
            "origin": Origin.EVENT + TRACKED_BUYER,
        }
        for number, order in enumerate(orders)
        for line, item in enumerate(order.items)
    ]
    if lines:
        table = pa.Table.from_pylist(lines)
        sales = with_digests(table, table["source"].to_numpy())
        Recorder.of(sales).record(connection, with_keys(sales))
