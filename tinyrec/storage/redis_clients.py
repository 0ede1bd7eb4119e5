"""Redis clients that fail at once. Redis can always be done without, so nothing waits for it."""

from typing import Any

import redis
import redis.asyncio

_WRITE_SECONDS = 5


def check_url(url: str) -> None:
    """Raise ValueError. The library's own messages may quote part of a password."""
    try:
        with connect(url) as client:
            client.connection_pool.make_connection()
    except (TypeError, ValueError, redis.RedisError):
        raise ValueError(
            "expected redis://[USER]:PASSWORD@HOST[:PORT][/DB], rediss:// for TLS, or "
            "unix:///PATH, with any / ? # or % in the password percent-encoded"
        ) from None


def connect(url: str, timeout_seconds: float = _WRITE_SECONDS) -> redis.Redis:
    return redis.Redis.from_url(url, **_options(timeout_seconds))


def connect_async(url: str, timeout_seconds: float) -> redis.asyncio.Redis:
    return redis.asyncio.Redis.from_url(url, **_options(timeout_seconds))


def _options(timeout_seconds: float) -> dict[str, Any]:
    return {
        "socket_timeout": timeout_seconds,
        "socket_connect_timeout": timeout_seconds,
        "decode_responses": True,
        "protocol": 2,
    }
