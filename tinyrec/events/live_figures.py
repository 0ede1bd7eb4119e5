"""The live figures in Redis, where workers put them, so that a look costs the database nothing.

The value is whole and short-lived. So it can be lost, but never wrong or more than seconds old.
"""

import hashlib
import math
from collections.abc import Callable

import redis
import redis.asyncio

from tinyrec.background import Outage
from tinyrec.events.reports import encode, live_rows
from tinyrec.events.state import read_state
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import SqliteUrl

REDIS_SECONDS = 0.5

_LIFE_SECONDS = 4
_FASTEST_SECONDS = 0.25
_RETRY_SECONDS = 2


class Publisher:
    def __init__(self, database: Database, client: redis.Redis, clock: Callable[[], float]) -> None:
        self._database = database
        self._client = client
        self._key = live_key(database)
        self._clock = clock
        self._due = -math.inf
        self._of: tuple[int, int] | None = None
        self._rows = b""
        self._outage = Outage(
            "live figures come from the database, since Redis fails: {}",
            "live figures go to Redis again",
        )

    def __call__(self) -> None:
        if (now := self._clock()) < self._due:
            return
        with self._database.reading() as connection:
            if (of := (read_state(connection).counted, int(now // 60))) != self._of:
                self._rows, self._of = encode(live_rows(connection, now)), of
        try:
            self._client.set(self._key, self._rows, ex=_LIFE_SECONDS)
        except redis.RedisError as error:
            self._outage.failed(error)
            self._due = now + _RETRY_SECONDS
        else:
            self._outage.worked()
            self._due = now + _FASTEST_SECONDS


async def published(key: str, client: redis.asyncio.Redis) -> bytes | None:
    try:
        rows = await client.get(key)
    except redis.RedisError:
        return None
    return rows.encode() if isinstance(rows, str) else rows


def live_key(database: Database) -> str:
    url = database.url
    place = bytes(url.path.resolve()) if isinstance(url, SqliteUrl) else str(url).encode()
    return f"tinyrec:events:v1:{hashlib.sha256(place).hexdigest()[:16]}:live"
