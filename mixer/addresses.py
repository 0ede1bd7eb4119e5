"""Where a recall service's replicas are: `HOST:PORT,...`, each name with all of its addresses."""

import re
import socket

_HOST_AND_PORT = re.compile(
    r"(?:\[([0-9A-Fa-f:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)):(\d{1,5})", re.ASCII
)
_GRPC_TARGET = re.compile(r"(dns|ipv4|ipv6|unix|unix-abstract):(?!\d+(,|$)).+")


def split_addresses(text: str) -> tuple[str, ...]:
    """A target in gRPC's own syntax, such as `unix:/run/recall`, stays whole."""
    if _GRPC_TARGET.fullmatch(text):
        return (text,)
    addresses = tuple(part.strip() for part in text.split(","))
    for address in addresses:
        match = _HOST_AND_PORT.fullmatch(address)
        if not match or not 0 < int(match[3]) < 1 << 16:
            raise ValueError(f"{address!r} is not HOST:PORT; put commas between several")
    return addresses


def resolve(address: str) -> set[str]:
    """It blocks, and raises OSError for a name that cannot be looked up."""
    if not (match := _HOST_AND_PORT.fullmatch(address)):
        return {address}
    found = socket.getaddrinfo(match[1] or match[2], None, type=socket.SOCK_STREAM)
    hosts = {str(place[0]) for *_, place in found}
    return {f"[{host}]:{match[3]}" if ":" in host else f"{host}:{match[3]}" for host in hosts}
