"""Refunds, cancellations, lines that contradict stored ones, and sales of earlier releases."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import DAY
from tests.tinyrec.sales.shops import NOON, net, sold, undo
from tinyrec.readers.progress import Unwatched
from tinyrec.sales.retention import purge
from tinyrec.sales.verification import verify

OLDER = Path(__file__).parents[1] / "storage/database/released/version-4-sales"


class Ledger:
    """A row is an id, hours after noon, a quantity, and perhaps a status and an item."""

    def __init__(self, folder, url):
        self.folder, self.url = folder, url

    def load(self, *files, conflicts="keep"):
        paths = []
        for number, rows in enumerate(files):
            cells = [
                (r[0], NOON + 3600 * r[1], r[2], *r[3:], *("", "a")[len(r) - 3 :]) for r in rows
            ]
            header = ["id", "time", "quantity", "status", "item"]
            paths.append(shops.write_rows(self.folder / f"{number}.csv", header, cells))
        return shops.load(self.url, *paths, conflicts=conflicts)

    @property
    def by_hour(self):
        return {(seconds - NOON) // 3600: units for (seconds, _), units in net(self.url).items()}

    def verify(self):
        with shops.opened(self.url) as database:
            verified, _ = verify(database, NOON + 40 * DAY, Unwatched())
        assert [check.examples for check in verified.checks if check.wrong] == []
        return verified.sales


@pytest.fixture
def ledger(tmp_path, new_database):
    return Ledger(tmp_path, new_database())


def test_each_refund_under_its_orders_id_counts_once_in_whatever_file(ledger):
    order, first, second = ("1", 0, 5), ("1", 1, -1), ("1", 2, -1)
    files = [[first], [order], [second], [second, first, order], [first]]
    assert [ledger.load(rows).added for rows in files] == [1, 1, 1, 0, 0]
    assert ledger.by_hour == {0: 5, 1: -1, 2: -1}


@pytest.mark.parametrize("sale_id", ["1", ""])
@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 1, 0)])
@pytest.mark.parametrize("together", [False, True])
def test_a_cancellation_holds_whichever_export_comes_first(ledger, sale_id, order, together):
    exports = [[(sale_id, 0, 5, status), ("2", 1, 1, "paid")] for status in ("paid", "cancelled")]
    files = [exports[number] for number in order]
    for some in [files] if together else [[rows] for rows in files]:
        ledger.load(*some)
    assert (ledger.by_hour, ledger.verify()) == ({1: 1}, 1)


def test_a_payment_that_fails_is_taken_back_until_it_is_made(ledger):
    for statuses, units in [
        (["pending"], {0: 5}),
        (["failed"], {}),
        (["failed", "paid"], {0: 5}),
        (["failed", "paid"], {0: 5}),
        (["paid"], {0: 5}),
    ]:
        assert ledger.load([("1", 0, 5, status) for status in statuses]).conflicts.count == 0
        assert (ledger.by_hour, ledger.verify()) == (units, len(units))


@pytest.mark.parametrize("hour", [0, 2])
def test_a_full_refund_after_a_return_takes_back_only_what_is_left(ledger, hour):
    for _ in range(2):
        ledger.load([("1", 0, 3), ("1", 1, -1)])
        ledger.load([("1", hour, 3, "refunded")])
        assert sold(ledger.url) == {}
    ledger.verify()


def test_a_refunded_row_with_a_later_time_is_a_return_of_its_own_quantity(ledger):
    ledger.load([("1", 0, 5, "paid")])
    for _ in range(2):
        ledger.load([("1", 3, 2, "refunded")])
    assert ledger.by_hour == {0: 5, 3: -2}


@pytest.mark.parametrize("quantity", [3, -3])
@pytest.mark.parametrize(("conflicts", "hours"), [("keep", [0]), ("replace", [1]), ("add", [0, 1])])
def test_a_known_id_with_another_time_is_reported_or_settled(ledger, quantity, conflicts, hours):
    ledger.load([("1", 0, quantity)])
    for _ in range(2):
        loaded = ledger.load([("1", 1, quantity)], conflicts=conflicts)
        assert loaded.conflicts.count == (conflicts == "keep")
    assert (ledger.by_hour, ledger.verify()) == (dict.fromkeys(hours, quantity), len(hours))


def test_the_command_shows_both_sides_of_a_conflict_and_the_flag(tmp_path, tinyrec):
    (path := tmp_path / "a.csv").write_text("id,time,sku,qty\n1,2025-03-14 09:00,mug,2\n")
    tinyrec("sales", "load", path.name)
    path.write_text(path.read_text().replace("mug,2", "mug,20"))
    done = tinyrec("sales", "load", path.name)
    assert "a.csv:2: 'mug' is stored as 2 at 2025-03-14 09:00 UTC, and here is 20 at" in done.stdout
    assert "--conflicts replace" in done.stderr
    assert f"Stored in {tmp_path}/tinyrec-data/state.db" in done.stdout
    assert "Replaced: 1." in tinyrec("sales", "load", path.name, "--conflicts=replace").stdout


@pytest.mark.parametrize("seed", range(4))
def test_any_exports_of_a_changing_shop_end_at_the_truth_and_undo_to_nothing(ledger, seed):
    chance = random.Random(seed)
    orders = {
        str(number): [
            (chance.choice("ab"), chance.randint(1, 3)) for _ in range(chance.randint(1, 3))
        ]
        for number in range(12)
    }
    cancelled, refunds, states, loads = set(), [], [], []

    def export(numbers):
        rows = [
            (number, int(number), quantity, "cancelled" if number in cancelled else "paid", item)
            for number in numbers
            for item, quantity in orders[number]
        ] + [refund for refund in refunds if refund[0] in numbers]
        return chance.sample(rows, len(rows))

    for step in range(6):
        cancelled.add(chance.choice(list(orders)))
        number = chance.choice(list(orders))
        refunds.append((number, 20 + step, -1, "", orders[number][0][0]))
        some = list(orders) if step == 5 else chance.sample(list(orders), 5)
        states.append(net(ledger.url) if step else {})
        loads.append(ledger.load(export(some), export(some[:2])))
        assert loads[-1].conflicts.count == 0
    truth = Counter()
    for number, hour, quantity, _, item in export(list(orders)):
        truth[NOON + 3600 * hour, item] += quantity * (number not in cancelled)
    assert net(ledger.url) == {key: units for key, units in truth.items() if units}

    undo(ledger.url, loads.pop().load)
    assert net(ledger.url) == states[-1]
    for loaded in chance.sample(loads, len(loads)):
        undo(ledger.url, loaded.load)
        ledger.verify()
    assert (net(ledger.url), ledger.verify()) == ({}, 0)


@pytest.fixture
def upgraded(tinyrec, new_database):
    """`loads.json` has the commands that filled it, under the release that wrote it."""
    url = new_database()
    tinyrec("database", "restore", OLDER / "state.db", f"--database={url}")
    return url


def test_what_an_earlier_release_stored_does_not_count_again(tinyrec, upgraded):
    before = sold(upgraded)
    for name, *options in json.loads((OLDER / "loads.json").read_text()):
        tinyrec("sales", "load", OLDER / name, *options, f"--database={upgraded}")
    # That release took one refund for its order, and counted a cancelled order.
    assert sold(upgraded) == {item: n for item, n in before.items() if item != "lamp"} | {"mug": 4}
    assert before["mug"] == 5
    Ledger(None, upgraded).verify()


def test_its_sales_are_known_in_another_shape_and_can_be_mended(tmp_path, upgraded):
    before = sold(upgraded)
    records = [{"time": NOON, "sku": "pen", "qty": 2, "note": "x"}] * 3
    (path := tmp_path / "a.json").write_text(json.dumps(records))
    assert shops.load(upgraded, path).added == 1
    assert shops.load(upgraded, OLDER / "shopify.csv").conflicts.count == 1
    mended = shops.load(upgraded, OLDER / "shopify.csv", conflicts="replace")
    assert (before["cup"], sold(upgraded)["cup"]) == (1, 4)
    undo(upgraded, mended.load)
    assert sold(upgraded)["cup"] == 1
    Ledger(None, upgraded).verify()


def test_its_purged_sales_do_not_count_again(upgraded):
    with shops.opened(upgraded) as database:
        assert purge(database, 30, NOON + 100 * DAY)
    before = sold(upgraded)
    for name in ("no-ids.csv", "orders.csv", "shopify.csv"):
        assert shops.load(upgraded, OLDER / name).added == 0
    assert sold(upgraded)["pen"] == before["pen"]


def test_a_dry_run_compares_with_an_earlier_database_and_leaves_it(tmp_path, tinyrec):
    (path := tmp_path / "old.db").write_bytes(content := (OLDER / "state.db").read_bytes())
    files = [OLDER / name for name in ("no-ids.csv", "refunds.csv")]
    done = tinyrec("sales", "load", *files, f"--database=sqlite:///{path}", "--dry-run", "--json")
    assert (json.loads(done.stdout)["added"], path.read_bytes()) == (1, content)


def test_the_span_of_a_load_is_that_of_the_sales_that_count(ledger):
    loaded = ledger.load(
        [("1", 0, 1, "cancelled"), ("2", 2, 1)], [("3", 1, 1), ("4", 3, 1, "void")]
    )
    assert [end.timestamp() - NOON for end in (loaded.first, loaded.last)] == [3600, 7200]
