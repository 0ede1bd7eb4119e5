"""What the mixer needs of the sales ranks. Each call may raise ServiceError."""

from collections.abc import Callable, Sequence
from typing import Protocol


class Sales(Protocol):
    def best_sellers(
        self, shopid: str, period: str, categories: Sequence[str], beside: str
    ) -> Sequence[tuple[str, str, int]]:
        """Shop, item and units, best first, of those that `within` would let in.

        With no `shopid`, they are of every shop.
        """

    def within(self, categories: Sequence[str], beside: str) -> Callable[[str], bool]:
        """Whether an itemid is in all of these. An empty name is that of the item `beside`."""
