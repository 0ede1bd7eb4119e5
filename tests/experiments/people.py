"""An experiment, and the events of its people."""

from datetime import UTC, datetime

from analytics.experiments.plans import Plan
from tests.analytics.pipeline import event
from tests.sales_rank.shops import NOON


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


PLAN = Plan("x", "slot", {"a": 1, "b": 1}, "all_orders", 0.1, at(NOON))


def assigned(person, variant, time=NOON, **more):
    marks = {"experiment": "x", "variant": variant, "visitorid": str(person)}
    return event(f"in-{person}-{variant}", "assignment", time, **marks, **more)


def order(name, time, **who):
    kinds = ("order", "payment")
    return [event(f"{kind}-{name}", kind, time, "A", order_id=str(name), **who) for kind in kinds]
