"""The soak's tally agrees with the brute force, and each of its checks can fail."""

import subprocess
import sys
import time
from datetime import UTC, datetime
from random import Random

import msgspec
import psutil
import pytest

from bench import soak_checks as checks
from bench.soak_memory import Growth, Usage
from bench.soak_shop import EXPERIMENT, ITEMS, Shop
from bench.soak_tally import DIMENSIONS, FIGURES, Tally, differences, without_zeros
from tests.tinyrec.events.brute_force import BruteForce
from tinyrec.readers.events import EventItem
from tinyrec_app.demo.logs import write_sales
from tinyrec_app.demo.products import write_items
from tinyrec_app.demo.shoppers import STRATEGIES, Shown, on_sale, visit

_LEAKY = """
held = []
while what := input():
    held.append(b"x" * 2**20 if what == "memory" else open("/dev/null"))
    print(flush=True)
"""


def visits(count, items, start):
    random = Random(0)

    def recommend(slot, _):
        tracking = {"slot": slot, "strategy": STRATEGIES[slot]}
        if slot == "also-viewed":
            tracking |= {"experiment": EXPERIMENT, "variant": "control"}
        return Shown(random.sample(items, 4), tracking)

    return [event for _ in range(count) for event in visit(random, start, items, recommend)]


def test_the_tally_gives_the_report_of_the_brute_force(tmp_path):
    now = int(datetime(2025, 3, 14, tzinfo=UTC).timestamp())
    write_items(tmp_path / "items.csv", write_sales(tmp_path, 10, 60, now, seed=0), now)
    tally = Tally(tmp_path)
    items = [EventItem(itemid, shopid) for shopid, itemid in tally.products]
    tally.events += visits(600, items, now)
    groups = {key[1]: one.row["group"] for key, one in tally.products.items() if one.row["group"]}
    slow = BruteForce(msgspec.to_builtins(tally.events), groups).report(("minute", *DIMENSIONS))
    expected = without_zeros({(*key, name): slow[key][name] for key in slow for name in FIGURES})
    assert {key[-1] for key in expected} == set(FIGURES)
    assert tally.report() == expected


def test_a_figure_that_is_wrong_missing_or_extra_is_a_difference():
    assert differences("sales", {"a": 1, "b": 2, "c": 3}, {"a": 1, "b": 3, "d": 4}) == [
        "sales, b: expected 2, found 3",
        "sales, c: expected 3, found None",
        "sales, d: expected None, found 4",
    ]


@pytest.mark.parametrize(("leaked", "unit"), [("memory", "MiB"), ("files", "open files")])
def test_a_process_that_leaks_is_found(leaked, unit):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "-c", _LEAKY], **pipes) as process:
        samples = []
        for _ in range(12):
            print(leaked, file=process.stdin, flush=True)
            process.stdout.readline()
            samples.append(Usage.of(process))
        steady = [Usage.of(process) for _ in range(12)]
        print(file=process.stdin, flush=True)
    [fault] = Growth.of(samples).faults()
    assert fault.endswith(unit)
    assert Growth.of(steady).faults() == []


def test_a_peak_is_no_growth():
    assert Growth.of([Usage(80, 20, 5)] * 11 + [Usage(200, 60, 30)]).faults() == []


@pytest.mark.release
def test_each_check_passes_on_a_real_shop_until_the_tally_is_not_told(tmp_path):
    def failing():
        return {check for check in checks.CHECKS if check(shop, tally)}

    def settle():
        for check in checks.CHECKS:
            assert checks.settled(check, shop, tally, 120) == []

    shop = Shop(tmp_path, None)
    tally = shop.load()
    with shop.open(tally, rebuild_seconds=3600):
        events = visits(100, on_sale(ITEMS, seed=0), time.time() + 1)
        events = [event for event in events if event.time < events[0].time + 20]
        time.sleep(max(0, max(event.time for event in events) - time.time()))
        shop.call("POST", "/api/v1/events", events)
        tally.events += events
        key = next(key for key, product in tally.products.items() if product.stock)
        shop.call("PUT", "/api/v1/items", [{"shop": key[0], "item": key[1], "stock": 0}])
        tally.products[key].stock = 0
        settle()

        tally.products[key].stock = 1
        assert failing() == {checks.check_served_catalog, checks.check_stored_catalog}
        tally.products[key].stock = 0

        ordered = {event.visitorid for event in events if event.type == "order"}
        visitor = next(e.visitorid for e in events if e.variant and e.visitorid in ordered)
        tally.events = [event for event in events if event.visitorid != visitor]
        assert failing() == {
            checks.check_events,
            checks.check_report,
            checks.check_experiment,
            checks.check_sales,
        }
