"""What an item sold on each of the last 30 days, read from the ledger."""

from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pyarrow.compute as pc

from database.connections import Database
from database.urls import Url
from sales_rank import ledger
from sales_rank.replies import Day
from sales_rank.windows import DAY, LENGTHS, Moment

_DAYS = LENGTHS["month"] // DAY
_PATIENCE_SECONDS = 30


def daily_sales(url: Url, moment: Moment, itemid: str, shopid: str) -> list[Day]:
    """Oldest first. A day is 24 hours back from the moment, so they add up to the item's month."""
    first, sold = moment.minute - LENGTHS["month"] + 1, np.zeros(_DAYS, np.int64)
    wanted = (pc.field("item") == itemid) & (pc.field("batch") <= moment.batch)
    wanted &= (pc.field("minute") >= first) & (pc.field("minute") <= moment.minute)
    if shopid:
        wanted &= pc.field("shop") == shopid
    with closing(Database(url, _PATIENCE_SECONDS)) as database, database.reading() as connection:
        for chunk in ledger.read_blocks(connection, ledger.in_runs([(first, moment.minute)])):
            sales = chunk.filter(wanted)
            days = (sales["minute"].to_numpy() - first) // DAY
            np.add.at(sold, days, sales["quantity"].to_numpy())
    return [
        Day(datetime.fromtimestamp(60 * (first - 1 + day * DAY), UTC), units)
        for day, units in enumerate(sold.tolist(), 1)
    ]
