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
_PROXY_HEADERS = frozenset(
    ("X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Forwarded", "Via")
)
"""As Tornado spells them."""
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
        if not (_may_be_proxy(address) and (earlier := _address(entry.strip()))):
            break
        address = earlier
    # One household has a whole /64.
    return str(address if address.version == 4 else IPv6Network((int(address), 64), strict=False))


def is_client_forwarded(peer: str, headers: Mapping[str, str]) -> bool:
    """Whether `client_of` has the address from a proxy. If not, its callers share one allowance."""
    address, last = _address(peer), headers.get("X-Forwarded-For", "").rpartition(",")[2]
    return bool(address and _may_be_proxy(address) and _address(last.strip()))


def is_through_proxy(peer: str, headers: Mapping[str, str]) -> bool:
    """Whether a request to a port on loopback shows that it was passed on, and so may be anyone's.

    Containers may have a balancer behind the port that they publish, and that does not count. It
    is not on the mixer's own loopback, and adds only the private address of its host.
    """
    if (shown := _PROXY_HEADERS.intersection(headers)) != {"X-Forwarded-For"}:
        return bool(shown)
    balancer, host = _address(peer), _address(headers["X-Forwarded-For"])
    return not (balancer and not balancer.is_loopback and host and _may_be_proxy(host))


def _may_be_proxy(address: IPv4Address | IPv6Address) -> bool:
    return any(address in network for network in _OF_PROXIES)


def _address(text: str) -> IPv4Address | IPv6Address | None:
    if found := _WITH_PORT.fullmatch(text):
        text = found[1] or found[2]
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
