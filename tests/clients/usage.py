"""scripts/lint checks this with mypy, which fails on any `ignore` that has no error to ignore."""

from datetime import datetime
from decimal import Decimal

from tinyrec_client import Client, item_key, types


def right(client: Client, now: datetime, tags: list[str]) -> float | None:
    page = client.page(["home", {"slot": "cart", "key": "top", "limit": 4}], userid=None)
    reply = page["slots"]["home"]
    client.track_click(reply, reply["items"][0], visitorid="v")
    client.track({"type": "click", "itemid": "mug"}, tracking=reply.get("tracking"))
    line: types.SentItem = {"itemid": "mug", "quantity": 2, "amount": Decimal("9.00")}
    client.send_events([{"type": "order", "order_id": "1", "time": now, "items": [line]}])
    client.put_items([{"item": "mug", "price": Decimal("4.50"), "tags": tags, "brand": None}])
    client.rank([item_key("mug", shopid="3")], strategy="for_you", timeout=0.5)
    return client.experiment_results("test")["variants"][0]["lift"]


def wrong(client: Client) -> None:
    client.recommend(strategy="best")  # type: ignore[arg-type]
    client.recommend(item="mug")  # type: ignore[call-arg]
    client.rank("mug")  # type: ignore[arg-type]
    client.page([{"limit": 4}])  # type: ignore[list-item]
    client.track({"type": "purchase"})  # type: ignore[typeddict-item]
    client.track({"type": "view", "item_id": "mug"})  # type: ignore[typeddict-unknown-key]
    client.put_items([{"price": 4}])  # type: ignore[typeddict-item]
    client.report()["totals"]  # type: ignore[typeddict-item]
