"""A real server with a small shop's data, which the clients' tests share."""

import re
import secrets
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from clients.generator.javascript import PACKAGE
from tests import processes
from tests.tinyrec.contacts.streams import tweet, write_stream

KEY = "the-server-key-" + "k" * 20
ODD_SHOP, ODD_ITEM = "a:b\\c", "x:y/é ?#%"
ITEMS = ["mug", "cup", "jug", *(f"item{n}" for n in range(60))]


class Shop(processes.Client):
    """It shows the server key."""

    def __init__(self, server, folder):
        super().__init__(server.address, KEY)
        self.url = f"http://{server.address}"
        self.folder = folder

    @classmethod
    @contextmanager
    def running(cls, folder, origin):
        tinyrec, now = partial(processes.run, folder), int(time.time())
        items = [f"{item},The {item},Home > Cups,{n + 1}" for n, item in enumerate(ITEMS)]
        views = [f"u{n % 9},{item},{now - 900 + n}" for n, item in enumerate(ITEMS * 2)]
        files = {
            "items.csv": ["item,title,category,price", *items],
            "views.csv": ["user,item,time", *views],
            "sales.csv": ["id,time,shop,item,quantity", f"1,{now - 900},0,item7,5000"],
        }
        for name, lines in files.items():
            (folder / name).write_text("\n".join(lines) + "\n")
        tinyrec("items", "load", "items.csv")
        tinyrec("sales", "load", "sales.csv")
        tinyrec("build", "views.csv")
        write_stream(folder / "tweets.jsonl", [tweet(1, 1, "a b", reply=2), tweet(2, 2)])
        tinyrec("contacts", "build", "tweets.jsonl")
        tinyrec("slots", "init")
        tinyrec("slots", "set", "tested", "--strategy=popular")
        tinyrec("experiments", "start", "aa", "--slot=tested", "--variant=a", "--variant=b")
        options = (f"--allow-origin={origin}", "--rebuild-every=never", "--people-per-address=0")
        with processes.serving(folder, *options, env={"TINYREC_SERVER_KEY": KEY}) as server:
            yield cls(server, folder)

    def counted(self, slot):
        """A slot's figures, once all that the server has accepted so far is counted."""
        last = unique("last")
        assert self.send("POST", "/api/v1/events", {"type": "impression", "slot": last})[0] == 202

        def rows_with_the_last():
            rows = {row["slot"]: row for row in self.get("/api/v1/reports?by=slot")[1]["rows"]}
            return last in rows and rows

        return processes.eventually(rows_with_the_last).get(slot)

    def manual_examples(self, language):
        """The examples of the clients' page of the manual, aimed at this server."""
        page = (PACKAGE.parents[1] / "docs/clients.md").read_text("utf-8")
        page = page.replace("http://127.0.0.1:8080", self.url)
        return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)

    def events_of(self, userid):
        self.counted(None)
        return self.get(f"/api/v1/people/{userid}")[1]["events"]


def unique(name):
    return f"{name}-{secrets.token_hex(4)}"


class _Site(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def site_serving():
    """Its only page is the list of the package's files."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Site, directory=PACKAGE)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
