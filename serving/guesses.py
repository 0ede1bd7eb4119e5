"""A limit on wrong guesses at the admin token and the server keys."""

import time
from collections.abc import Callable

from cachetools import LRUCache

from serving.rates import Allowance

LONG_SECRET = 32
"""A secret of this many characters cannot be guessed, so no limit ever locks its holder out."""

_EVERYONE = ""


class WrongGuesses:
    """Each address may make 10, and then 10 a minute. All together may make 100, and 60 a minute.

    The second limit holds against someone who has many addresses, or can pretend to.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._of_each = Allowance(10 / 60, burst_seconds=60, clock=clock)
        self._of_all = Allowance(1, burst_seconds=100, clock=clock)
        self._tried = LRUCache[int, None](10_000)

    def seconds_to_wait(self, client: str) -> float:
        return max(self._of_each.seconds_to_wait(client), self._of_all.seconds_to_wait(_EVERYONE))

    def count(self, client: str, guess: str) -> None:
        """A client that keeps sending an old key learns nothing, so a repeat is free."""
        if hash(guess) not in self._tried:
            self._tried[hash(guess)] = None
            self._of_each.spend(client, 1)
            self._of_all.spend(_EVERYONE, 1)
