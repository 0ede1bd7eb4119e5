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
REBUILD_NICENESS = 10


@dataclass(frozen=True, kw_only=True)
class TrustWithPages:
    """Whom a server trusts once a site is allowed in the console, where that changes it."""

    key_file: str
    """Where its server key is then kept. It is empty if the server then has none."""
    new_key: str = field(repr=False)
    """What a missing file is made with. All workers have it, in case none may write there."""
    trusts_network: bool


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
    with_pages: TrustWithPages | None = None
    allowed_hosts: tuple[str, ...] = ()
    log_format: Literal["text", "json"] = "text"
    log_requests: bool = False
    database_url: str = field(default=DEFAULT_URL, repr=False)
    rules_copy: str = DEFAULT_FOLDER
    redis_url: str | None = field(default=None, repr=False)
    now: float | None = None
    """Pins the clock of the sales ranks."""
    retain_days: int | None = None
    kafka: str | None = field(default=None, repr=False)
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
    shared_folder: str = ""
    """A temporary folder that all processes of this server have."""
    keeps_schedule: bool = False
    """Whether it is the one of the server's mixers that starts the scheduled rebuilds."""
