"""A small shop whose every text tries to be markup."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.brute_force import Click
from tests.jobs import build_into
from tests.logs import MIDNIGHT, write_tracking_log
from tests.processes import run
from tests.tinyrec.contacts.streams import tweet, user, write_stream
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import DAY, Sale
from tests.tinyrec.sales.shops import NOON
from tinyrec.catalog.stored_catalog import changing
from tinyrec.catalog.updates import Updater

MARKUP = "<img src=x onerror=alert(1) class=injected><b class=injected>Mug</b> & co"
ODD = '"><i class=injected>/?#'
DOT = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 1 1'/%3E"
VISITS = {
    "1": ["tent", "mug", "stove", ODD],
    "2": ["tent", "mug", "stove"],
    "3": ["tent", "mug"],
    "4": ["stove", "lamp"],
    "5": ["tent"],
}


def stock(folder):
    store, database = (f"sqlite:///{folder}/tinyrec-data/{name}.db" for name in ("store", "state"))
    log = [Click(who, "3", item, MIDNIGHT) for who, items in VISITS.items() for item in items]
    for clicks in (log[:2], log):
        build_into(store, write_tracking_log(folder / "log", clicks))
    sold = [(0, "3", "mug", 5), (DAY, "3", "mug", 9), (2 * DAY, "3", "mug", -2)]
    sold += [(0, "4", "tent", 7), (0, "3", ODD, 1)]
    sales = [Sale(str(n), NOON - ago, *sale) for n, (ago, *sale) in enumerate(sold)]
    shops.load(database, shops.write_sales(folder / "sales", sales))
    shops.catalog(database, folder, {"mug": [ODD], ODD: [ODD], "tent": ["camp"]}, {ODD: ["home"]})
    # Past `items load`, which would leave these addresses out: the pages must not rely on that.
    details = {
        ("3", "mug"): (MARKUP, "javascript:alert(2)", "javascript:alert(3)"),
        ("3", "stove"): ("Camp stove", DOT, "https://shop.example/stove"),
        ("", "tent"): ("Tent", "", "/tent"),
    }
    fields = ("title", "picture", "link")
    updates = {key: dict(zip(fields, texts, strict=True)) for key, texts in details.items()}
    with shops.opened(database) as opened, opened.writing() as writing, changing(writing) as writer:
        Updater(writer, NOON).apply(updates)
    tweets = [tweet(n, user(2, "second", MARKUP), f"the {MARKUP}", reply=1) for n in (1, 2)]
    tweets.append(tweet(3, 3, reply=1))
    run(folder, "contacts", "build", write_stream(folder / "tweets", tweets))


@contextmanager
def site(folder):
    """A plain file server, on an origin of its own."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as files:
        threading.Thread(target=files.serve_forever).start()
        try:
            yield f"http://localhost:{files.server_port}"
        finally:
            files.shutdown()


def has_no_markup(page):
    return not page.locator(".injected, [href^='javascript' i], [src^='javascript' i]").count()


def beside_tent(server):
    return [item["itemid"] for item in server.recommend(shopid="3", itemid="tent")["items"]]
