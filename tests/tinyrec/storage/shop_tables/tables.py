"""Follow a table called `sold` as sales and as events, the way the commands do."""

import time
from contextlib import contextmanager

from tests.tinyrec.events.pipeline import count
from tests.tinyrec.sales.shops import opened
from tinyrec.events.log.addresses import open_log
from tinyrec.events.table_follower import EventTable, TableFollower
from tinyrec.readers.event_fields import EventReader
from tinyrec.readers.times import TimeReader
from tinyrec.sales.table_follower import SalesFollower, SalesTable

LOOKBACK = 300


@contextmanager
def sales_follower(shop, url, /, cursor=None, since=None, clock=time.time, **columns):
    """Gives a function that pulls, and returns the complaints."""
    with opened(shop) as source, opened(url) as database:
        rows = SalesTable(source, "sold", columns, cursor, since)
        follower = SalesFollower(rows, database, TimeReader(), "", LOOKBACK, 0.05, clock)
        yield lambda: [text for pulled in follower.pull() for text in pulled.complaints]


def follow_sales(shop, url, /, **options):
    with sales_follower(shop, url, **options) as pull:
        return pull()


def follow_events(shop, url, fixed, cursor=None, work=True, **columns):
    reader = EventReader(fixed=fixed, columns=columns)
    with opened(shop) as source, opened(url) as database:
        rows = EventTable(source, "sold", reader, cursor, None)
        follower = TableFollower(rows, database, open_log(database, None), reader, LOOKBACK, 0.05)
        complaints = [text for pulled in follower.pull() for text in pulled.complaints]
    if work:
        count(url)
    return complaints
