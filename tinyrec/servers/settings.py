"""What the parent tells each server process."""

from msgspec import Struct


class RecallSettings(Struct, frozen=True, tag=True):
    name: str
    address: str
    store_url: str
    cache_bytes: int


class MixerSettings(Struct, frozen=True, tag=True):
    listener: int
    """An inherited socket."""
    recall_item: str
    recall_user: str
    deadline_seconds: float
    allowed_origins: tuple[str, ...]
