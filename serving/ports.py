"""Take ports in the parent, so that a restarted server comes back at the same address."""

import socket

_BACKLOG = 1024


def listen(host: str, port: int) -> socket.socket:
    """A socket for workers to share. It queues connections while none of them is up."""
    return socket.create_server((host, port), family=_family(host), backlog=_BACKLOG)


def reserve(host: str, port: int) -> socket.socket:
    """Hold a port for servers that each have a socket of their own: gRPC's, or from `join`.

    Those set SO_REUSEPORT, and so would share a taken port without complaint. Binding without it
    first fails as it should; setting it afterwards lets the servers in.
    """
    held = socket.socket(_family(host))
    try:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind((host, port))
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    except OSError:
        held.close()
        raise
    return held


def join(held: socket.socket) -> socket.socket:
    """One worker's listener on a reserved port.

    The kernel deals connections out evenly among these. On a shared socket, the first worker to
    wake would take a client's whole pool.
    """
    return socket.create_server(
        held.getsockname(), family=held.family, backlog=_BACKLOG, reuse_port=True
    )


def address_of(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
