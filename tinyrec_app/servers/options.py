"""What `tinyrec serve` was asked for, and what it tells each server process."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from protos.constants import ITEM_SERVICE, USER_SERVICE
from tinyrec.serving.admin import SignInCode
from tinyrec.storage.database.urls import DEFAULT_FOLDER, DEFAULT_URL

LOOPBACK = "127.0.0.1"
DEFAULT_PORTS = {"mixer": 8080, "recall_item": 50051, "recall_user": 50052}
GRPC_NAMES = {"recall_item": ITEM_SERVICE, "recall_user": USER_SERVICE}


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    store_url: str = field(repr=False)
    service: str | None = None
    """All three, if none is named."""
    host: str = LOOPBACK
    port: int | None = None
    metrics_port: int | None = None
    workers: int = 1
    recall_item: tuple[str, ...] = (f"{LOOPBACK}:{DEFAULT_PORTS['recall_item']}",)
    recall_user: tuple[str, ...] = (f"{LOOPBACK}:{DEFAULT_PORTS['recall_user']}",)
    deadline_seconds: float = 1.0
    max_requests: int = 512
    cache_bytes: int = 64 << 20
    allowed_origins: tuple[str, ...] = ()
    api_keys: tuple[str, ...] = field(default=(), repr=False)
    server_keys: tuple[str, ...] = field(default=(), repr=False)
    admin_token: str = field(default="", repr=False)
    sign_in_code: SignInCode = field(default_factory=SignInCode)
    trusts_network: bool = False
    """Whether a caller with no key counts as the shop's server."""
    allowed_hosts: tuple[str, ...] = ()
    log_format: Literal["text", "json"] = "text"
    log_requests: bool = False
    database_url: str = field(default=DEFAULT_URL, repr=False)
    rules_copy: str = DEFAULT_FOLDER
    redis_url: str | None = field(default=None, repr=False)
    now: float | None = None
    """Pins the clock of the sales ranks."""
    retain_days: int | None = None
    kafka: str | None = None
    event_workers: int = 1
    event_rate: int = 1000
    people_per_address: int = 10
    rebuild_seconds: int = 3600
    """0 is never."""
    demo_shop: bool = False
    q2_header: str = "tinyrec,0000-0000-0000"


class ChildSettings(Struct, frozen=True):
    name: str
    slot: int
    """The same for a process and the one that replaces it, and for no other."""
    options: ServeOptions
    listener: int | None
    """An inherited socket, for HTTP."""
    grpc_address: str = ""
