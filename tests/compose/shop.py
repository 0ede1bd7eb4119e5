"""A shop with clicks, orders and a catalog, and requests that reach every strategy."""

import csv
import io
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import date, timedelta
from http.client import HTTPConnection

from tests.load import Load
from tests.logs import MIDNIGHT
from tests.mixer.strategies.shops import DAY, THEMED_QUERIES, themed_shop, themed_titles
from tests.processes import eventually, run, serving

LISTS = "/api/v1/recommend"
_TENT = {"shopid": "s", "itemid": "tent0"}
QUERIES = [
    query | {"explain": "true", "details": "true"}
    for query in (
        *THEMED_QUERIES,
        {"strategy": "degree", **_TENT},
        {"strategy": "degree", "userid": "u2"},
        {"strategy": "session", "recent": ["s:easel1", "s:easel2"]},
        {"strategy": "popular", "shopid": "s"},
        {"strategy": "bestsellers", "period": "month"},
        {"strategy": "new"},
        {"strategy": "recently_viewed", "userid": "u3"},
        {"strategy": "similar", **_TENT},
    )
]

_CLIENTS = 4
_MOST_SECONDS = 900
_END = int(time.time()) // DAY * DAY - DAY
"""The shop's 40 days end a day or two ago, so that no sale leaves the month during a test."""
_EVENTS = [e._replace(time=e.time + _END - 40 * DAY - MIDNIGHT) for e in themed_shop(seed=3)]
_PURCHASES = [event for event in _EVENTS if event.event == "buy"]
_UPLOADED_SINCE = _END - 10 * DAY


def _table(*rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


def _orders(purchases):
    rows = [(f"{p.user}-{p.time}", p.user, p.shop, p.item, p.time) for p in purchases]
    return _table(("order", "user", "shop", "item", "time"), *rows)


def build_arguments(files):
    return f"{files}/clicks.csv", "--orders", f"{files}/orders.csv", "--stored"


def _upload(server, kind, table):
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="new.csv"\r\n\r\n'
    form = {"Content-Type": "multipart/form-data; boundary=edge"}
    body = head + table + b"\r\n--edge--\r\n"
    headers = form | {"Authorization": f"Bearer {server.admin_token}"}
    with closing(HTTPConnection(server.address, timeout=_MOST_SECONDS)) as connection:
        connection.request("POST", f"/admin/v1/uploads/{kind}", body, headers)
        response = connection.getresponse()
        assert response.status == 200, response.read()


def upload_catalog_and_orders(server):
    rows = [
        ("s", item, title, 1 + n, date(2020, 1, 1) + timedelta(days=n))
        for n, (item, title) in enumerate(themed_titles().items())
    ]
    _upload(server, "products", _table(("shop", "item", "title", "price", "added"), *rows))
    _upload(server, "orders", _orders(p for p in _PURCHASES if p.time >= _UPLOADED_SINCE))


def upload_more_orders(server, seed):
    rng = random.Random(seed)
    people = [(f"u{rng.randrange(700)}", _END - rng.randrange(DAY)) for _ in range(30)]
    bought = ("tent0", rng.choice(["kayak5", "violin5"]))
    purchases = [_PURCHASES[0]._replace(user=u, time=t, item=i) for u, t in people for i in bought]
    _upload(server, "orders", _orders(purchases))


def build_now(server):
    def ended():
        last = server.get("/admin/v1/rebuild")[1]["last"]
        time.sleep(0.5)
        return last["outcome"] != "running" and last

    assert server.send("POST", "/admin/v1/rebuild")[0] == 200
    last = eventually(ended, _MOST_SECONDS)
    assert last["outcome"] == "built", last


@contextmanager
def on_one_machine(folder, files):
    """Write the clicks and the older orders into `files`, and serve the shop with no cluster."""
    clicks = [event[:4] for event in _EVENTS if event.event == "click"]
    (files / "clicks.csv").write_bytes(_table(("user", "shop", "item", "time"), *clicks))
    (files / "orders.csv").write_bytes(_orders(p for p in _PURCHASES if p.time < _UPLOADED_SINCE))
    for path in files.iterdir():
        path.chmod(0o644)
    with serving(folder, "--deadline=20", "--rebuild-every=never") as server:
        upload_catalog_and_orders(server)
        run(folder, "build", *build_arguments(files))
        yield server


def answers_of(server):
    return [server.ask(**query)[1] for query in QUERIES]


def settled_answers_of(server):
    """Once its processes have had the time to notice a load or a build."""
    time.sleep(3)
    return answers_of(server)


def wait_for_the_same_answers(server, one_machine):
    expected, deadline = settled_answers_of(one_machine), time.monotonic() + 30
    while (found := answers_of(server)) != expected and time.monotonic() < deadline:
        time.sleep(0.2)
    for query, ours, theirs in zip(QUERIES, found, expected, strict=True):
        assert ours == theirs, (query, ours, theirs)
    return expected


class _EveryStrategy(Load):
    """Anything but one of the expected answers is raised. Half of the requests are POSTs."""

    def __init__(self, server, expected):
        self._outcomes, self._until = [], time.monotonic() + _MOST_SECONDS
        self._server, self._cases = server, list(zip(QUERIES, *expected, strict=True))

    def keep_asking(self, seed):
        rng = random.Random(seed)
        while time.monotonic() < self._until:
            query, *right = rng.choice(self._cases)
            if rng.random() < 0.5:
                status, reply = self._server.ask(**query)
            else:
                body = {name: value == "true" or value for name, value in query.items()}
                status, reply = self._server.send("POST", LISTS, body)
            assert (status, reply in right) == (200, True), (query, status, reply, right)
            self._outcomes.append("good")
            time.sleep(0.02)


@contextmanager
def under_load(server, *expected):
    load = _EveryStrategy(server, expected)
    with ThreadPoolExecutor(_CLIENTS) as pool:
        load.clients = [pool.submit(load.keep_asking, seed) for seed in range(_CLIENTS)]
        try:
            load.next(20)
            yield load
        finally:
            load.stop()
        for client in load.clients:
            client.result()
