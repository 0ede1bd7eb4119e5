"""The commands and snippets of docs/shop-setup.md, and the exports that they are tried on."""

import csv
import json
import os
import re
import shlex
import shutil
import time
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import ClassVar

import pytest

from tests.processes import run, serving

ROOT = Path(__file__).parents[3]
EXPORTS = Path(os.environ.get("PUBLIC_DATA", ROOT / "public-data"), "shop-exports")


def blocks(language):
    page = (ROOT / "docs/shop-setup.md").read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def commands(block, platform):
    """Each one's arguments. A comment may give more of them for one platform."""
    lines = block.replace(f"# for {platform.name}, add", "").splitlines()
    return [shlex.split(line.removeprefix("tinyrec "), comments=True) for line in lines]


class Platform:
    """A real sample of its product export. No order export is public, so orders are made up."""

    name = order_header = together = None

    def __init__(self, folder):
        if not (export := EXPORTS / f"{self.name.lower()}-products.csv").exists():
            pytest.skip(f"{export} is missing; set PUBLIC_DATA")
        self.folder, self._rows = folder, []
        with shutil.copy(export, folder / "products.csv").open(encoding="utf-8-sig") as file:
            self.products = list(csv.DictReader(file))
        for number, skus in enumerate(combinations(self.together.values(), 2), 1):
            self.export_order(number, self.customer(number), skus, time.time() - 86_400)

    def export_order(self, number, customer, skus, when, visitorid=""):
        """Add it to orders.csv, as a later export would."""
        then = time.strftime("%F %T", time.gmtime(when))
        self._rows += self.order_rows(number, customer, skus, then, visitorid)
        with (self.folder / "orders.csv").open("w", newline="") as file:
            csv.writer(file).writerows([self.order_header.split(","), *self._rows])

    def run(self, *arguments):
        return run(self.folder, *arguments).stdout

    @contextmanager
    def set_up(self, origin):
        """Run the first step of the guide, which ends by serving."""
        *loads, (command, *options) = commands(blocks("sh")[0], self)
        for arguments in loads:
            self.run(*arguments)
        assert command == "serve"
        options = [option.replace("https://shop.example", origin) for option in options]
        with serving(self.folder, *options, "--deadline=20") as server:
            assert (
                server.server_key == (self.folder / "tinyrec-data/server-key").read_text().strip()
            )
            yield server

    def load_orders_again(self):
        [arguments] = (one for one in commands(blocks("sh")[0], self) if one[0] == "sales")
        self.run(*arguments)

    def figures_of_test(self):
        """Of the guide's experiment, added up over its variants."""
        _, show, _ = commands(blocks("sh")[-1], self)
        variants = json.loads(self.run(*show, "--json"))["variants"]
        names = "clicks", "all_orders", "all_revenue"
        return {name: sum(one["figures"][name] for one in variants) for name in names}


class Shopify(Platform):
    name = "Shopify"
    order_header = (
        "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,"
        "Lineitem sku,Note Attributes,Cancelled at,Id"
    )
    together: ClassVar = {
        "ayers-chambray": "43MCHBL4",
        "camp-stool": "STOOLNB",
        "hudderton-backpack": "4141",
        "whitney-pullover": "33WWSNTC3",
    }
    """By product, the SKU that orders name."""

    def customer(self, number):
        return f"customer{number}@shop.example"

    def order_rows(self, number, customer, skus, then, visitorid):
        name, note = f"#{1000 + number}", visitorid and f"_tinyrec: {visitorid}"
        first, *rest = skus
        return [
            [name, customer, "paid", f"{then} +0000", 1, "", "10.00", first, note, "", number],
            *(
                [name, customer, "", f"{then} +0000", 1, "", "10.00", sku, "", "", ""]
                for sku in rest
            ),
        ]

    def link_of(self, itemid):
        assert any(row["Handle"] == itemid for row in self.products)
        return f"/products/{itemid}"


class WooCommerce(Platform):
    name = "WooCommerce"
    order_header = (
        "Order Number,Order Status,Order Date,Email (Billing),Customer User ID,SKU,Item #,"
        "Item Name,Quantity (- Refund),Item Cost"
    )
    together: ClassVar = {
        "cc-hoodie": "cc-hoodie-red",
        "cc-belt": "cc-belt",
        "cc-cap": "cc-cap",
        "cc-album": "cc-album",
    }

    def customer(self, number):
        return str(number)

    def order_rows(self, number, customer, skus, then, _):
        order = [1000 + number, "Completed", then, f"billing{number}@shop.example", customer or 0]
        return [[*order, sku, line, "", 1, "10.00"] for line, sku in enumerate(skus, 1)]

    def link_of(self, itemid):
        rows = {row["SKU"]: row for row in self.products}
        return f"/?p={rows[rows[itemid]['Parent'] or itemid]['ID']}"
