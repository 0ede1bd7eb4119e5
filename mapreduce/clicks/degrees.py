"""The degree rule: two items gain one degree for each (user, day) with a window that holds both."""

import numpy as np

from mapreduce.arrays import changes, ranges, run_bounds
from mapreduce.clicks.pairs import Pairs
from mapreduce.clicks.windows import Windows


def count_degrees(windows: Windows, rows: slice) -> Pairs:
    """Pack (item, other, user's day) in one integer, so that one sort both dedupes and groups.

    Each item is also paired with itself.
    """
    item, length = windows.item[rows], windows.length[rows]
    new_item = changes(item)
    user_day = np.cumsum(windows.opens_day[rows])
    day_bits = int(user_day[-1]).bit_length()
    other_bits = len(windows.items).bit_length()

    others = windows.clicks.take(ranges(windows.start[rows], length))
    keys = np.repeat((np.cumsum(new_item) - 1) << (other_bits + day_bits) | user_day, length)
    keys |= np.left_shift(others, day_bits, dtype=np.int64)
    keys.sort()
    pairs = keys.compress(changes(keys))
    pairs >>= day_bits
    bounds = run_bounds(pairs)
    pairs = pairs.take(bounds[:-1])
    other = pairs & ((1 << other_bits) - 1)
    return Pairs(windows.items, item[new_item].take(pairs >> other_bits), other, np.diff(bounds))
