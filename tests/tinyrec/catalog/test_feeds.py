"""`tinyrec items follow`, from a file and from a real web server."""

import gzip
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.processes import ENVIRONMENT, TINYREC, eventually
from tests.tinyrec.catalog.shop import products

ROWS = [f"i{n},Item {n},{n + 10}\n" for n in range(100)]
FEED = "".join(["id,title,stock\n", *ROWS]).encode()
ITEMS = "".join(f"<item><id>i{n}</id><title>X</title></item>" for n in range(100))
BROKEN = {
    "an error": (500, FEED, None),
    "an error page": (200, b"<!DOCTYPE html><html><body>Back soon</body></html>", None),
    "an error in JSON": (200, b'{"error": "Invalid API key"}', None),
    "an error in words": (200, b"Service unavailable\n", None),
    "nothing": (200, b"", None),
    "only a header": (200, b"id,title,stock\n", None),
    "a short body": (200, FEED[: -len(ROWS[-1])], len(FEED)),
    "a cut line": (200, FEED[:-2], None),
    "half of the lines": (200, FEED[: FEED.index(b"i50")], None),
    "no last lines": (200, FEED[: FEED.index(b"i88")], None),
    "cut XML": (200, f"<rss><channel>{ITEMS}".encode(), None),
    "cut JSON": (
        200,
        json.dumps([{"id": f"i{n}", "stock": 0} for n in range(100)])[:-9].encode(),
        None,
    ),
}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, length = self.server.reply
        self.server.logins.append(self.headers["Authorization"])
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.reply, server.logins = (200, FEED, None), []
        server.url = f"http://shop:hunter2@127.0.0.1:{server.server_port}/feed?key=hunter2"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/tinyrec-data/state.db"


def test_a_feed_that_is_cut_off_or_is_an_error_changes_nothing_and_doctor_says_so(
    site, tinyrec, url
):
    tinyrec("items", "follow", site.url, "--once")
    before = products(url)
    assert (len(before), site.logins) == (100, ["Basic c2hvcDpodW50ZXIy"])
    for name, site.reply in BROKEN.items():
        said = tinyrec("items", "follow", site.url, "--once", status=1).stderr
        assert (products(url) == before, "hunter2" in said) == (True, False), name
    report = tinyrec("doctor", status=1).stdout
    assert ("failed   feed" in report, "hunter2" in report) == (True, False)
    site.reply = 200, FEED, None
    assert "0 added, 0 changed" in tinyrec("items", "follow", site.url, "--once").stdout
    assert "ok       feed" in tinyrec("doctor").stdout
    tinyrec("items", "follow", site.url, "--forget")
    assert "feed " not in tinyrec("doctor").stdout.replace(url.removeprefix("sqlite:///"), "")


def test_an_item_that_leaves_its_feed_is_withdrawn_and_no_other(tmp_path, tinyrec, new_database):
    def follow(name, content, *options):
        (tmp_path / name).write_bytes(gzip.compress(content))
        done = tinyrec("items", "follow", name, "--once", "--json", f"--database={url}", *options)
        gone = [item for item, one in products(url).items() if not one.is_available]
        return json.loads(done.stdout)["load"], gone

    url, without_one = new_database(), FEED.replace(ROWS[5].encode(), b"")
    follow("other.csv.gz", b"id,price\nextra,3\n")
    assert follow("feed.csv.gz", FEED)[1] == []
    assert follow("feed.csv.gz", FEED) == (None, [])
    assert follow("feed.csv.gz", without_one, "--partial")[1] == []
    load, gone = follow("feed.csv.gz", without_one)
    assert (gone, products(url)["i5"].title) == (["i5"], "Item 5")
    tinyrec("loads", "undo", load, f"--database={url}")
    assert products(url)["i5"].is_available
    assert [follow("feed.csv.gz", feed)[1] for feed in (without_one, FEED)] == [["i5"], []]

    assert follow("stock.csv.gz", FEED)[1] == follow("feed.csv.gz", FEED)[1] == []
    assert follow("stock.csv.gz", FEED)[0] is None
    assert follow("feed.csv.gz", without_one)[1] == follow("stock.csv.gz", FEED)[1] == ["i5"]
    tinyrec("items", "follow", "feed.csv.gz", "--forget", f"--database={url}")
    assert (products(url)["i5"].is_available, follow("stock.csv.gz", FEED)[1]) == (False, [])


def test_it_keeps_following_through_a_failure(site, tmp_path, tinyrec, url):
    tinyrec("items", "settings", "--currency=GBP")
    command = [*TINYREC, "items", "follow", "--every=1"]
    environment = ENVIRONMENT | {"TINYREC_FEED": site.url}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as follower:
        try:
            eventually(lambda: len(products(url)) == 100)
            site.reply = BROKEN["an error"]
            eventually(lambda: len(site.logins) > 2)
            site.reply = 200, FEED.replace(b"Item 0,10", b"Item 0,0"), None
            eventually(lambda: not products(url)["i0"].is_available)
        finally:
            follower.terminate()


def test_a_feed_that_lacks_its_last_lines_is_believed_only_when_read_again(site, tinyrec, url):
    def follow(first_lost, status):
        site.reply = 200, FEED[: FEED.index(first_lost)] if first_lost else FEED, None
        tinyrec("items", "follow", site.url, "--once", status=status)
        return sorted(item for item, one in products(url).items() if not one.is_available)

    assert [follow(b"", 0), follow(b"i98", 1), follow(b"", 0), follow(b"i98", 1)] == [[]] * 4
    assert follow(b"i98", 0) == ["i98", "i99"]
