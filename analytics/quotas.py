"""Quotas on how many different things may be counted under a key, held only in memory."""

from collections.abc import Hashable

from cachetools import LRUCache

_ROOM = 500_000  # in members, which is about 40 MB
_MEMBERS_THAT_A_KEY_COSTS = 6


class Quotas:
    """What was admitted once is admitted again. The keys that were used longest ago are forgotten.

    Only hashes are held, and those are salted anew in each process.
    """

    def __init__(self) -> None:
        self._members = LRUCache[int, set[int]](
            _ROOM, getsizeof=lambda members: len(members) + _MEMBERS_THAT_A_KEY_COSTS
        )

    def has(self, key: Hashable, member: Hashable) -> bool:
        return hash(member) in self._members.get(hash(key), ())

    def admits(self, key: Hashable, member: Hashable, most: int) -> bool:
        members = self._members.get(hash(key), set())
        if hash(member) in members:
            return True
        if len(members) >= most:
            return False
        members.add(hash(member))
        self._members[hash(key)] = members  # again, so that its new size counts
        return True
