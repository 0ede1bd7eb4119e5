"""An experiment, and the events of its people."""

from datetime import UTC, datetime

from tests.tinyrec.events.pipeline import event
from tests.tinyrec.sales.shops import NOON
from tinyrec.experiments.metrics import AnalysisPlan


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


PLAN = AnalysisPlan("x", "slot", {"a": 1, "b": 1}, "all_orders", 0.1, at(NOON))


def assigned(person, variant, time=NOON, **more):
    marks = {"experiment": "x", "variant": variant, "visitorid": str(person)}
    return event(f"in-{person}-{variant}", "assignment", time, **marks, **more)


def order(name, time, **who):
    kinds = ("order", "payment")
    return [event(f"{kind}-{name}", kind, time, "A", order_id=str(name), **who) for kind in kinds]
