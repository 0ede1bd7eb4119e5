"""How many more items to ask a strategy for than are wanted, since rules will drop some."""

from ranking.lists import DEEPEST_LIST

_STEP = 5
"""Lists are cached by their length, so there must be few lengths."""
_GROWTH, _DECAY = 1.25, 0.998
"""It settles where about one list in a hundred runs out."""


class Spare:
    """It affects only speed: a list that runs out is asked for again, whole."""

    def __init__(self) -> None:
        self._share = 0.0

    def items(self, limit: int) -> int:
        return _STEP * round(limit * self._share / _STEP)

    def note(self, ran_out: bool) -> None:
        share = max(self._share, 0.05) * _GROWTH if ran_out else self._share * _DECAY
        self._share = min(share, DEEPEST_LIST)
