"""A real server with a catalog of 130 gifts, and a shop on another origin whose pages tests write.

The gifts are g0 to g129 of shop 3. Every slot has the strategy `new`, which lists them in that
order, so a test knows each list. g1 has no picture, g2 a broken one, and g3 every field.
"""

import csv
from contextlib import contextmanager
from datetime import date, timedelta
from itertools import count

from tests.processes import eventually, run, serving
from tests.tinyrec.events.pipeline import raw_events
from tests.tinyrec_app.console.shop import MARKUP, site

GIFTS = 130
_PICTURE = """<svg xmlns="http://www.w3.org/2000/svg" width="300" height="{}">
<rect width="100%" height="100%" fill="teal"/></svg>"""
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width">{head}
<script nonce="n">{spy}</script>
<script nonce="n" {loading} src="{mixer}/tracker.js" {tracker}></script>
<script nonce="n" {loading} src="{mixer}/slot.js" data-timeout="{timeout}"></script>
<body>{body}"""
# It lists the real requests in `asked` and the events in `sent`, since Playwright cannot read
# their bodies in Firefox. While `isHeld`, a list's reply waits for its entry in `releases`.
_SPY = """window.asked = []; window.sent = []; window.releases = []; window.isHeld = %s;
{ const real = fetch;
  window.fetch = async (url, options) => {
    const [isEvents, body] = [`${url}`.includes("/events"), JSON.parse(options.body)];
    if (isEvents) return sent.push(...body), real(url, options);
    asked.push(body);
    if (!isHeld) return real(url, options);
    const response = await real(url, { ...options, signal: undefined });
    const text = await response.text();
    const json = async () => JSON.parse(text);
    return new Promise((done) => releases.push(() => done({ ok: response.ok, json })));
  } }"""


def gifts(*numbers):
    return [f"g{number}" for number in numbers]


def slot(name="four", attributes="", content=""):
    return f'<div data-tinyrec-slot="{name}" {attributes}><h2>For you</h2>{content}</div>'


def tiles(*numbers):
    return "".join(
        f'<li data-itemid="{gift}" style="height: 100px"><a href="/{gift}.html">{gift}</a>'
        f' <button data-itemid="{gift}">Add</button></li>'
        for gift in gifts(*numbers)
    )


def grid(content, name="four"):
    return f'<ul data-tinyrec-rank="{name}" data-shopid="3">{content}</ul>'


def items_in(page, selector):
    return page.locator(f"{selector} li[data-itemid]").evaluate_all(
        "tiles => tiles.map((tile) => tile.dataset.itemid)"
    )


def until(page, condition):
    """Playwright's own wait evaluates text in the page, which a strict policy forbids."""
    return eventually(lambda: page.evaluate(condition))


def release(page, number=0):
    """Lets a held reply through, and returns once the script has dealt with it."""
    until(page, f"releases.length > {number}")
    page.evaluate(f"releases[{number}](); new Promise((done) => setTimeout(done, 20))")


class GiftShop:
    def __init__(self, folder, address, server):
        self.folder, self.address, self.server = folder, address, server
        self._numbers = count()

    def write(self, body, name=None, *, held=False, timeout=30, loading="defer", **parts):
        """A page with both scripts. `parts` are more of its `head` and of its `tracker` tag."""
        name = name or f"page-{next(self._numbers)}.html"
        (self.folder / name).write_text(
            _PAGE.format(
                **{"head": "", "tracker": ""} | parts,
                body=body,
                spy=_SPY % str(held).lower(),
                mixer=f"http://{self.server.address}",
                timeout=timeout,
                loading=loading,
            )
        )
        return f"{self.address}/{name}"

    def visitor_in(self, variant, slot):
        """A script for a page's head that makes its visitor one of that variant."""
        for number in self._numbers:
            reply = self.server.shop.recommend(slot=slot, visitorid=f"v{number}")
            if reply["tracking"]["variant"] == variant:
                return f"<script>localStorage['tinyrec-visitor'] = 'v{number}'</script>"
        raise AssertionError

    def events_of(self, page, *kinds):
        """What the server has stored of the page's visitor, once that includes these."""
        visitorid = page.evaluate("tinyrec.visitorid")

        def found():
            events = raw_events(f"sqlite:///{self.folder}/tinyrec-data/state.db")
            own = [event for event in events if event.get("visitorid") == visitorid]
            types = [event["type"] for event in own]
            return all(types.count(kind) >= kinds.count(kind) for kind in kinds) and own

        return sorted(eventually(found), key=lambda event: event["time"])


def _write_catalog(folder):
    for height in (200, 500):
        (folder / f"{height}.svg").write_text(_PICTURE.format(height))
    rows = [
        {
            "shop": 3,
            "item": f"g{n}",
            "title": f"Gift {n}",
            "picture": f"/{(200, 500)[n % 2]}.svg",
            "link": f"/g{n}.html",
            "price": 10 + n,
            "added": date(2025, 12, 31) - timedelta(n),
        }
        for n in range(GIFTS)
    ]
    rows[1] |= {"picture": "", "price": "", "link": ""}
    rows[2] |= {"picture": "/gone.svg"}
    rows[3] |= {"title": MARKUP, "old_price": 20, "brand": MARKUP, "category": "Mugs"}
    with (folder / "gifts.csv").open("w") as file:
        writer = csv.DictWriter(file, list(rows[3]))
        writer.writeheader()
        writer.writerows(rows)


@contextmanager
def gift_shop(folder):
    """The slots `held` and `ordered` are each in an experiment whose variant `off` is off."""
    _write_catalog(folder)
    run(folder, "items", "load", "gifts.csv", "--currency=GBP")
    with (
        site(folder) as address,
        serving(
            folder, f"--allow-origin={address}", "--deadline=20", "--people-per-address=0"
        ) as server,
    ):
        for name in ("four", "product", "held", "ordered"):
            options = {"strategy": "new", "limit": 4}
            assert server.send("PUT", f"/admin/v1/slots/{name}", options)[0] == 200
        assert server.send("PUT", "/admin/v1/slots/like", {"strategy": "similar"})[0] == 200
        for name in ("held", "ordered"):
            variants = "--variant=on", "--variant=off:off"
            run(folder, "experiments", "start", name, f"--slot={name}", *variants)
        assert server.send("POST", "/api/v1/events", {"type": "view"})[0] == 202
        eventually(
            lambda: server.shop.recommend(slot="ordered", visitorid="v")["tracking"]["variant"]
        )
        yield GiftShop(folder, address, server)
