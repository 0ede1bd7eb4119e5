"""Who has been forgotten, and when. Only a digest of each id is kept.

Nothing that they did until then is stored again, however often a file or an event repeats it.
"""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from hbase_schema.rows import erasure_digest
from tinyrec.storage.database import bulk
from tinyrec.storage.database.tables import people_forgotten


def forgotten_among(connection: sa.Connection, people: Iterable[str]) -> dict[str, int]:
    """When each of them was forgotten, in microseconds, if they were."""
    if not connection.scalar(sa.select(1).select_from(people_forgotten).limit(1)):
        return {}
    by_digest = {bytes.fromhex(erasure_digest(person)): person for person in set(people)}
    rows = bulk.rows_with(connection, people_forgotten.c.digest, by_digest)
    return {by_digest[digest]: time for digest, time in rows}


def all_forgotten(connection: sa.Connection) -> dict[str, int]:
    """By `erasure_digest`."""
    return {digest.hex(): time for digest, time in connection.execute(people_forgotten.select())}


def mark_forgotten(connection: sa.Connection, times: Mapping[str, int]) -> None:
    """By `erasure_digest`."""
    bulk.put(connection, people_forgotten, [(bytes.fromhex(d), times[d]) for d in sorted(times)])
