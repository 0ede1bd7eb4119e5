"""The commands of docs/shop-setup.md, as that page has them, on sample exports."""

import time

import pytest

from tests.processes import eventually
from tests.slow import on_release
from tests.tinyrec_app.demo.guide import Shopify, WooCommerce, blocks, commands

LEARNED = "bought_together", "cart"


@pytest.mark.parametrize("kind", [Shopify, on_release(WooCommerce)])
def test_the_commands_lead_from_exports_to_four_slots_and_a_finished_test(tmp_path, kind):
    platform = kind(tmp_path)
    start, show, stop = commands(blocks("sh")[-1], platform)
    with_variants, item, *others = platform.together
    with platform.set_up("https://shop.example") as server:
        for slot, query in ("home", {}), ("product", {"itemid": item}), ("cart", {"cart": item}):
            listed = server.recommend(slot=slot, **query)["items"]
            assert len(listed) == (8 if slot == "home" else 4)
            assert [one["link"] for one in listed] == [
                platform.link_of(o["itemid"]) for o in listed
            ]
            if query:
                learned = {one["itemid"] for one in listed if one["source"] in LEARNED}
                assert learned > set(others)
        beside = server.recommend(slot="product", itemid=with_variants)["items"]
        assert {one["itemid"] for one in beside if one["source"] in LEARNED} == {item, *others}
        bought = server.shop.recommend(strategy="buy_again", userid=platform.customer(1))["items"]
        assert item in [one["itemid"] for one in bought]

        platform.run(*start)
        grid = {"slot": "category", "visitorid": "v1", "items": list(platform.together)}

        def tracking():
            return server.send("POST", "/api/v1/rank", grid)[1]["tracking"]

        eventually(lambda: tracking().get("variant"))
        assignment = {"type": "assignment", "visitorid": "v1", **tracking()}
        assert server.send("POST", "/api/v1/events", assignment)[0] == 202
        if kind is Shopify:  # a plan that cannot send orders loads them, in exports that overlap
            [load_orders] = commands(blocks("sh")[1], platform)
            for number in 50, 51:
                platform.export_order(number, "", ["STOOLNB", "4141"], time.time() + 1, "v1")
                platform.run(*load_orders)
                platform.load_orders_again()
            eventually(lambda: platform.figures_of_test()["all_orders"] >= 4)
            assert platform.figures_of_test()["all_orders"] == 4
            sales = "/api/v1/items/STOOLNB/sales"
            eventually(lambda: server.shop.get(sales)[1]["week"] == 3 + 2)
        assert "personal" in platform.run(*show)
        platform.run(*stop)
