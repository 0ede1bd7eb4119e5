"""Simulated shoppers walk the shop's four pages."""

import re
import time
from collections import Counter
from importlib.resources import files
from random import Random
from types import SimpleNamespace

import pytest

from tinyrec_app.demo.shoppers import STRATEGIES, LiveShoppers, Shown, on_sale, visit
from tinyrec_app.demo.slots import SLOTS, SLOTS_OF_PAGES


@pytest.mark.parametrize("page", ["home", "product", "cart"])
def test_they_know_the_slots_that_a_page_has(page):
    html = files("tinyrec_app.demo.shop").joinpath(f"{page}.html").read_text("utf-8")
    assert tuple(re.findall(r'data-tinyrec-slot="(.*?)"', html)) == SLOTS_OF_PAGES[page]


def test_they_click_in_every_slot_and_order_what_their_cart_page_showed():
    random, items = Random(0), on_sale(200, seed=0)
    carts, clicked, order_sizes = {}, set(), Counter()

    def recommend(slot, page):
        assert slot in SLOTS_OF_PAGES[page.kind]
        if page.kind == "cart":
            carts[page.visitorid] = [item.itemid for item in page.items]
        return Shown(random.sample(items, 4), {"slot": slot, "strategy": STRATEGIES[slot]})

    for _ in range(500):
        events = visit(random, time.time(), items, recommend)
        added = [event.items[0].itemid for event in events if event.type == "cart"]
        clicked |= {event.slot for event in events if event.type == "click"}
        for order in (event for event in events if event.type == "order"):
            assert [line.itemid for line in order.items] == added == carts[order.visitorid]
            order_sizes[len(order.items)] += 1
    assert clicked == set(SLOTS)
    assert {1, 2, 3} <= order_sizes.keys()


def test_their_events_come_though_the_server_is_too_slow_for_them(monkeypatch):
    now, asked = 1_700_000_000.0, 0

    def post(target, body):
        nonlocal now, asked
        now, asked = now + 0.5, asked + 1
        assert asked < 1000, "they ask for pages without end"
        return {}

    clock = SimpleNamespace(time=lambda: now)
    monkeypatch.setattr("tinyrec_app.demo.shoppers.time", clock)
    shoppers = LiveShoppers(post, on_sale(200, seed=0), 600, Random(0))
    now += 1
    assert shoppers.due_events() + shoppers.due_events()
