"""Simulated shoppers walk the shop's four pages."""

import re
import time
from collections import Counter
from importlib.resources import files
from random import Random

import pytest

from tinyrec_app.demo.shoppers import STRATEGIES, Shown, on_sale, visit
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
