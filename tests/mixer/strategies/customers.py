"""The shop of known habits, with its products, SKUs and orders in the database."""

import csv

from tests.mixer.strategies.shops import themed_shop, themed_titles, write_events
from tests.processes import run

LOG, TITLES = themed_shop(seed=3, people=300), themed_titles()
TITLES["tent1"] = '=HYPERLINK("x") Zelt, grün;@SUM(1)'
SOLD_OUT = "kayak2"
USERS = sorted({event.user for event in LOG})


def stock(folder):
    """Views are in the build's files, and purchases in the database."""
    with (folder / "items.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["item", "title", "price", "stock", "link", "picture", "added"])
        for n, (item, title) in enumerate(TITLES.items()):
            link = f"/p/{item}" + "?size=m#top" * item.endswith("0")
            stock, added = int(item != SOLD_OUT), 1_600_000_000 + 86_400 * n
            writer.writerow([item, title, 1 + int(item[-1]), stock, link, f"/{item}.jpg", added])
    bought = [e for e in LOG if e.event == "buy"]
    rows = (f"{e.user}-{e.time},{e.user},{e.shop},{e.item},{e.time}\n" for e in bought)
    (folder / "orders.csv").write_text("order,user,shop,item,time\n" + "".join(rows))
    run(folder, "items", "load", "items.csv", "--currency=EUR")
    run(folder, "sales", "load", "orders.csv")
    run(
        folder,
        "build",
        "--stored",
        write_events(folder / "log", [e for e in LOG if e.event != "buy"]),
    )
