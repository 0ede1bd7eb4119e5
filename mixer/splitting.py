"""Which variant a person gets. Every mixer works it out alike, so none needs to remember."""

from bisect import bisect_right
from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate

_HASH_BYTES = 8


class Split:
    """A change here would move people between the variants of running experiments."""

    def __init__(self, salt: str, weights: Sequence[int]) -> None:
        self._salt = salt.encode()
        self._edges = [(end << 8 * _HASH_BYTES) // sum(weights) for end in accumulate(weights)]

    def variant_of(self, person: str) -> int:
        digest = blake2b(person.encode(), digest_size=_HASH_BYTES, salt=self._salt).digest()
        return bisect_right(self._edges, int.from_bytes(digest))
