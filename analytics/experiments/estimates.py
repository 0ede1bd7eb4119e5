"""A metric in one variant, with the person as the unit."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Values = NDArray[np.float64]


class Estimate(Struct, frozen=True):
    users: int = 0
    mean: float | None = None
    variance: float = 0
    """Of the mean."""
    varied: int = 0
    """The people who differ from the rest, where most have none or all. They carry the evidence."""


def estimate(values: Values, per: Values | None = None) -> Estimate:
    """sum(values) / sum(per), with a value for each person, and `per` 1 unless it is given.

    By the delta method, the ratio varies as the sum of `values - ratio * per` does, over
    sum(per). So one person's hundred clicks count as one person's.
    """
    users = len(values)
    per = np.ones(users) if per is None else per
    if not (whole := float(per.sum())):
        return Estimate(users)
    mean = float(values.sum()) / whole
    squares = float(np.square(values - mean * per).sum())
    alike = max(np.count_nonzero(values == 0), np.count_nonzero(values == per))
    return Estimate(users, mean, squares * users / max(users - 1, 1) / whole**2, users - int(alike))
