"""How many more items to ask a strategy for than are wanted, since rules will drop some."""

from math import ceil

_STEP = 5
"""Lists are cached by their length, so there must be few lengths."""
_LEAST_SHARE = 0.05
_GROWTH, _DECAY = 1.1, 0.9993
"""It settles where fewer than one list in a hundred runs out."""


class Spare:
    """It affects only speed: a list that runs out is asked for again, whole."""

    def __init__(self) -> None:
        self._share = _LEAST_SHARE

    def items(self, limit: int) -> int:
        return _STEP * ceil(limit * self._share / _STEP)

    def was_enough(self) -> None:
        self._share = max(self._share * _DECAY, _LEAST_SHARE)

    def ran_out(self, limit: int, items: int) -> None:
        """A batch runs out all at once, and that says no more than that `items` were too few."""
        self._share = max(self._share, min(self._share * _GROWTH, (items + _STEP) / limit))
