"""The counts of what slots gave: what each list counts as, and that the counts are kept."""

import random
import subprocess
import sys
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from xxhash import xxh3_64_intdigest

from mixer import slot_fills
from mixer.reply import PINNED, Recommendation, Reply
from mixer.request import Request
from mixer.slot_fills import DAYS_KEPT, EVERY_HASH, SLOT_FILLS, FillHistory, SlotFills
from mixer.sources import STRATEGIES
from tests.tinyrec.sales.shops import opened
from tests.tinyrec.storage.database.faults import lose, tables_in
from tinyrec.rules.variants import Assignment
from tinyrec.storage.database import documents
from tinyrec.storage.database.backup import start_afresh
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.database.versions import migrate

TODAY = 20_000
HOME = Request(STRATEGIES["degree"], slot="home", limit=3)


class Clock:
    day = TODAY

    def __call__(self):
        return 86_400 * self.day + 5


def _made(url):
    with opened(url) as database:
        migrate(database)
    return url


@pytest.fixture
def url(tmp_path):
    return _made(f"sqlite:///{tmp_path}/state.db")


def _listing(*itemids):
    return Reply([Recommendation(itemid, "3", 1, "item") for itemid in itemids], [])


def _stored(url):
    with opened(url) as database:
        return FillHistory(documents.read(database, SLOT_FILLS))


def test_each_list_counts_as_what_it_was(url):
    cases = [
        ("full", ["item", "item", "user"], {}),
        ("full", ["item", "user", PINNED], {"fill": True}),
        ("full", [PINNED] * 3, {"fill": True}),
        ("filled", ["item", "popular", PINNED], {"fill": True}),
        ("filled", ["item", "item", "new"], {"fill": True}),
        ("short", ["item", "popular"], {"fill": True}),
        ("empty", [], {"fill": True}),
        ("off", [], {"assignment": Assignment(shows_nothing=True)}),
        ("failed", None, {}),
        # These strategies' own sources have the names of fills.
        ("full", ["popular"] * 3, {"fill": True, "strategy": STRATEGIES["popular"]}),
        ("full", ["new"] * 3, {"fill": True, "strategy": STRATEGIES["new"]}),
        (
            "filled",
            ["shop_popular", "popular", "popular"],
            {"fill": True, "strategy": STRATEGIES["popular"], "shopid": "3"},
        ),
        (None, ["item"], {"offset": 3}),
        (None, ["item"], {"slot": ""}),
    ]
    fills = SlotFills(parse_url(url), Clock())
    with fills.kept():
        for n, (_, sources, options) in enumerate(cases):
            request = Request(**{"strategy": HOME.strategy, "slot": str(n), "limit": 3} | options)
            items = [Recommendation(str(n), "3", None, source) for source in sources or ()]
            fills.count(request, None if sources is None else Reply(items, []))
    stored = _stored(url)
    assert stored.requests == {(TODAY, str(n), c[0]): 1 for n, c in enumerate(cases) if c[0]}
    listed = [n for n, (_, sources, _) in enumerate(cases[:-1]) if sources]
    assert set(stored.shown_since(TODAY)) == {("3", str(n)) for n in listed}


@pytest.mark.parametrize("seed", range(3))
def test_processes_that_restart_add_up_to_a_naive_count_of_bounded_size(url, monkeypatch, seed):
    monkeypatch.setattr(slot_fills, "MOST_SHOWN", 40)
    rng, clock, lists, bounds = random.Random(seed), Clock(), [], []
    processes = [SlotFills(parse_url(url), clock) for _ in range(2)]
    # The catalog is small, then far too large to remember, and then small again.
    for items, days_later in (30, 0), (30, 1), (900, 3), (900, 1), (30, 10), (30, 30):
        processes[0] = SlotFills(parse_url(url), clock)
        clock.day += days_later
        for fills in processes:
            fills.poller.poll()
        for _ in range(120):
            itemids = [str(rng.randrange(items)) for _ in range(rng.choice([0, 2, 3]))]
            (fills := rng.choice(processes)).count(HOME, _listing(*itemids))
            assert len(fills._interval.shown) <= 40
            lists.append((clock.day, itemids))
            if rng.random() < 0.03:
                fills.poller.poll()
        for fills in processes:
            fills.poller.poll()

        stored, outcomes = _stored(url), {0: "empty", 2: "short", 3: "full"}
        kept = [(day, ids) for day, ids in lists if day > clock.day - DAYS_KEPT]
        assert stored.requests == Counter((day, "home", outcomes[len(ids)]) for day, ids in kept)
        assert len(stored.last_shown) <= 40
        for first_day in clock.day, clock.day - 6, clock.day - DAYS_KEPT + 1:
            bound = stored.bound_since(first_day)
            truly = {itemid for day, ids in kept if day >= first_day for itemid in ids}
            found = {itemid for _, itemid in stored.shown_since(first_day)}
            sample = {one for one in truly if xxh3_64_intdigest(one.encode()) < bound}
            assert sample <= found <= truly
        bounds.append(bound)
    assert [bound == EVERY_HASH for bound in bounds] == [True] * 2 + [False] * 3 + [True]


def test_counts_that_are_made_and_saved_at_once_are_all_kept(new_database):
    url = _made(new_database())
    processes = [SlotFills(parse_url(url), Clock()) for _ in range(2)]
    with ThreadPoolExecutor(2) as threads:
        saves = [
            threads.submit(lambda one=one: [one.poller.poll() for _ in range(15)])
            for one in processes
        ]
        counted = 0
        while counted < 1000 or not all(save.done() for save in saves):
            processes[counted % 2].count(HOME, _listing(str(counted % 1000)))
            counted += 1
    for fills, save in zip(processes, saves, strict=True):
        assert save.result()
        fills.poller.poll()
    stored = _stored(url)
    assert (stored.requests, len(stored.last_shown)) == ({(TODAY, "home", "short"): counted}, 1000)


def test_counts_wait_for_a_lost_database_and_never_make_it_anew(new_database, caplog):
    url = _made(new_database())
    fills = SlotFills(parse_url(url), Clock())
    lose(url)
    for itemid in "ab":
        fills.count(HOME, _listing(itemid))
        fills.poller.poll()
    assert tables_in(url) == []
    assert caplog.text.count("cannot save the slots' counts") == 1
    with opened(url) as database:
        start_afresh(database)
    for _ in range(2):
        fills.poller.poll()
    stored = _stored(url)
    assert (stored.requests, len(stored.last_shown)) == ({(TODAY, "home", "short"): 2}, 2)


def test_no_database_is_made_where_nothing_marks_that_there_was_one(tmp_path):
    fills = SlotFills(parse_url(f"sqlite:///{tmp_path}/state.db"))
    fills.count(HOME, _listing("a"))
    fills.poller.poll()
    assert "missing or empty" in fills.poller.outage.cause
    assert not list(tmp_path.iterdir())


def test_without_slots_no_file_is_made_and_no_sql_is_imported(tmp_path):
    script = """if True:
        import sys
        from mixer.slot_fills import SlotFills, Reply, Request, Recommendation
        from tinyrec.storage.database.urls import DEFAULT_URL, parse_url
        import tinyrec_app.console.quality
        with (fills := SlotFills(parse_url(DEFAULT_URL))).kept():
            fills.count(Request(None), Reply([Recommendation("a", "3", 1, "item")], []))
        print({"sqlalchemy", "numpy"} & set(sys.modules))
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == (b"set()\n", b"", [])


def test_the_released_format_opens_and_a_later_one_is_refused():
    released = (Path(__file__).parent / "released/slot-fills-1.json").read_bytes().strip()
    history = FillHistory(SLOT_FILLS.unpack([zlib.compress(released)]))
    assert history.shown_since(TODAY - 1) == [*history.shown_since(TODAY), ("0", "tent")]
    assert history.shown_since(TODAY) == [("3", "mug")]
    assert (history.requests[TODAY, "cart", "failed"], history.requests.total()) == (4, 22)
    assert (history.bound_since(TODAY - 1), history.bound_since(TODAY)) == (1 << 63, EVERY_HASH)
    with pytest.raises(DatabaseError, match="Upgrade tinyrec"):
        FillHistory(SLOT_FILLS.unpack([zlib.compress(b'[["format",2]]')]))
