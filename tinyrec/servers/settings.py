"""What the parent tells each server process."""

from msgspec import Struct

from tinyrec.servers.options import ServeOptions


class ChildSettings(Struct, frozen=True):
    name: str
    slot: int
    """The same for a process and the one that replaces it, and for no other."""
    options: ServeOptions
    listener: int | None
    """An inherited socket, for HTTP."""
    grpc_address: str = ""
