"""Which sales each window holds at a moment, and which can differ between two moments."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

HOUR = 60
DAY = 24 * HOUR
LENGTHS = {"day": DAY, "week": 7 * DAY, "month": 30 * DAY, "lifetime": 1 << 40}
"""In minutes."""
IN_DAY, IN_WEEK = 0, 1


class Moment(NamedTuple):
    """A minute on the clock, and how much of the ledger was written by then."""

    minute: int
    batch: int


BEFORE_ALL = Moment(minute=0, batch=-1)


def holds(moment: Moment, minutes: Ints, batches: Ints) -> NDArray[np.bool_]:
    """A row for each sale and a column for each window: now - length < time <= now."""
    age = moment.minute - minutes
    counted = (age >= 0) & (batches <= moment.batch)
    return counted[:, None] & (age[:, None] < np.array(list(LENGTHS.values())))


def edges(old: Moment, new: Moment) -> list[tuple[int, int]]:
    """The first and last of each run of minutes that enters or leaves a window."""
    earlier, later = sorted([old.minute, new.minute])
    backs = [0, *LENGTHS.values()] if earlier != later else []
    return [(earlier - back + 1, later - back) for back in backs]
