"""What `tinyrec serve` was asked for."""

from dataclasses import dataclass

LOOPBACK = "127.0.0.1"
DEFAULT_PORTS = {"mixer": 8080, "recall_item": 50051, "recall_user": 50052}


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    store_url: str
    service: str | None = None
    """All three, if none is named."""
    host: str = LOOPBACK
    port: int | None = None
    workers: int = 1
    recall_item: str = f"{LOOPBACK}:{DEFAULT_PORTS['recall_item']}"
    recall_user: str = f"{LOOPBACK}:{DEFAULT_PORTS['recall_user']}"
    deadline_seconds: float = 1.0
    cache_bytes: int = 64 << 20
    allowed_origins: tuple[str, ...] = ()
