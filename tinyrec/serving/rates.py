"""Who a client is, and how much each may send: token buckets that are held only in memory."""

import re
import time
from collections.abc import Callable, Mapping
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

from cachetools import LRUCache

CLIENTS_REMEMBERED = 100_000

# Loopback, the private ranges, link-local, and the shared range that cloud balancers use.
_OF_PROXIES = [
    ip_network(network)
    for network in (
        *("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"),
        *("100.64.0.0/10", "169.254.0.0/16", "::1/128", "fc00::/7", "fe80::/10"),
    )
]
_MOST_PROXIES = 8
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


class Allowance:
    def __init__(
        self, per_second: float, burst_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._per_second = per_second
        self._burst_seconds = burst_seconds
        self._clock = clock
        self._paid_until = LRUCache[str, float](CLIENTS_REMEMBERED)

    def seconds_to_wait(self, client: str) -> float:
        now = self._clock()
        return max(0.0, self._paid_until.get(client, now) - now - self._burst_seconds)

    def spend(self, client: str, amount: float) -> None:
        now = self._clock()
        start = max(self._paid_until.get(client, now), now)
        self._paid_until[client] = start + amount / self._per_second


def client_of(peer: str, headers: Mapping[str, str]) -> str:
    """The address that a request came from, before any proxies on a private network.

    Each proxy appends its own peer to `X-Forwarded-For`, so that is read from the right, and only
    while the one who wrote the entry may be a proxy.
    """
    if not (address := _address(peer)):
        return peer
    for entry in reversed(headers.get("X-Forwarded-For", "").split(",")[-_MOST_PROXIES:]):
        is_proxy = any(address in network for network in _OF_PROXIES)
        if not (is_proxy and (earlier := _address(entry.strip()))):
            break
        address = earlier
    # One household has a whole /64.
    return str(address if address.version == 4 else IPv6Network((int(address), 64), strict=False))


def _address(text: str) -> IPv4Address | IPv6Address | None:
    if found := _WITH_PORT.fullmatch(text):
        text = found[1] or found[2]
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
