"""Put events through the pipeline, and see what it made of them."""

import json
from urllib.parse import urlencode

from tests.tinyrec.events.brute_force import as_report
from tests.tinyrec.sales.shops import NOON, opened
from tinyrec.events import raw_events as raw
from tinyrec.events.batches import EventCounter
from tinyrec.events.log.addresses import open_log
from tinyrec.events.reports import ReportQuery, report
from tinyrec.events.worker import catch_up
from tinyrec.readers.progress import Unwatched

EVENTS = "/api/v1/events"


def event(name, kind="view", time=NOON, items="", **fields):
    """Each letter of `items` is one."""
    more = {"amount": "2.50"} if kind in ("order", "payment") else {}
    lines = [{"itemid": item, "shopid": "3", **more} for item in items]
    return {"id": name, "type": kind, "time": time, "items": lines, **fields}


def lines_of(events):
    return "".join(f"{json.dumps(one, ensure_ascii=False)}\n" for one in events).encode()


def append(log, events):
    log.append([(one["id"].encode(), lines_of([one])) for one in events])


def count(url, events=(), now=None):
    """These, and whatever else waits in the database's log."""
    with opened(url) as database:
        append(log := open_log(database, None), events)
        counter = EventCounter(database)
        if now:
            counter.clock = lambda: now
        catch_up(log, counter, Unwatched())


def figures(url, by=(), first="", end="", timezone="UTC"):
    question = ReportQuery.parse(",".join(by), str(first), str(end), timezone)
    with opened(url) as database, database.reading() as connection:
        return as_report(report(connection, question), by)


def total(url, *names):
    return [figures(url)[()][name] for name in names]


def served(server, by=(), headers=None, **query):
    target = f"/api/v1/reports?{urlencode({'by': ','.join(by), **query})}"
    status, reply = server.send("GET", target, headers=headers)
    assert status == 200, reply
    return as_report(reply["rows"], by)


def raw_events(url):
    with opened(url) as database:
        texts = raw.texts(database, raw.block_numbers(database))
        return [json.loads(line) for _, text in texts for line in text.splitlines()]
