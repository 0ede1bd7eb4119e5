"""An evaluation's rounds. Each is one build, and the tasks that are asked of it."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from tinyrec.readers.errors import InputError
from tinyrec_app.evaluation import folds
from tinyrec_app.evaluation.folds import Fold
from tinyrec_app.evaluation.questions import NEXT_CLICK, TASKS, Task

Round = tuple[Fold, Sequence[Task]]


def by_time(events: pa.Table, tasks: Sequence[Task], share: float, count: int) -> Iterator[Round]:
    """Clicks and orders each have a cut of their own, since they may cover different times."""
    was_cut = False
    for is_of_orders, column in (False, "is_click"), (True, "is_purchase"):
        own = [task for task in tasks if task.is_of_orders == is_of_orders]
        for fold in folds.by_time(events, events.filter(events[column]), share, count):
            was_cut = True
            yield fold, own
    if not was_cut:
        raise InputError(
            "the log has too few clicks, or too few different times, to be cut there; "
            "change --split or --folds, or give --train and --test"
        )


def leaving_one_out(events: pa.Table, named: Sequence[Task]) -> Iterator[Round]:
    """Clicks and orders each have a cut of their own. Papers do not ask for the next click."""
    tasks = named or [task for task in TASKS.values() if task is not NEXT_CLICK]
    for is_of_orders, cut in (False, folds.last_clicks), (True, folds.last_orders):
        if own := [task for task in tasks if task.is_of_orders == is_of_orders]:
            yield cut(events), own
