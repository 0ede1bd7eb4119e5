"""How much each client may send: a token bucket for each address, held only in memory."""

import time
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address, ip_network

from cachetools import LRUCache

from serving.http_messages import HttpRequest

_CLIENTS_REMEMBERED = 100_000


class Allowance:
    def __init__(
        self, per_second: float, burst_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._per_second = per_second
        self._burst_seconds = burst_seconds
        self._clock = clock
        self._paid_until = LRUCache[str, float](_CLIENTS_REMEMBERED)

    def seconds_to_wait(self, client: str) -> float:
        now = self._clock()
        return max(0.0, self._paid_until.get(client, now) - now - self._burst_seconds)

    def spend(self, client: str, amount: float) -> None:
        now = self._clock()
        start = max(self._paid_until.get(client, now), now)
        self._paid_until[client] = start + amount / self._per_second


def client_of(request: HttpRequest) -> str:
    """A peer on a private network may be a proxy, so the address that it adds is believed."""
    with suppress(ValueError):
        address = ip_address(request.peer)
        if address.is_private and (forwarded := request.headers.get("X-Forwarded-For")):
            address = ip_address(forwarded.rpartition(",")[2].strip())
        address = getattr(address, "ipv4_mapped", None) or address
        # One household has a whole /64.
        return str(address if address.version == 4 else ip_network((address, 64), strict=False))
    return request.peer
