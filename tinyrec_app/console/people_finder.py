"""Which customers a typed text means, by the database and the live build."""

from contextlib import ExitStack

from hbase_schema.rows import erasure_digest
from tinyrec.people import search
from tinyrec.people.forgotten import forgotten_among
from tinyrec.people.stored_history import FIRST_VERSION
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import stored_version
from tinyrec_app.built_ids import LiveIds

_SPARE = 8
"""Asked for beyond the limit, since some may have been forgotten."""


def find_people(database: Database, live: LiveIds, typed: str, limit: int) -> list[str]:
    """The very id comes first. With nothing typed, frequent buyers do."""
    built, count = live.current(), limit + _SPARE
    with ExitStack() as stack:
        has_people = stored_version(database) >= FIRST_VERSION
        connection = stack.enter_context(database.reading()) if has_people else None
        first: list[str] = []
        if not typed:
            first = search.frequent_buyers(connection, count) if connection else []
        elif (connection and search.is_stored(connection, typed)) or (
            built and built.has_person(typed)
        ):
            first = [typed]
        while True:
            stored = search.customers_from(connection, typed, count) if connection else []
            in_order = sorted({*stored, *(built.customers_from(typed, count) if built else ())})
            found = list(dict.fromkeys(first + in_order[:count]))
            gone = forgotten_among(connection, found) if connection else {}
            kept = [p for p in found if p not in gone and erasure_digest(p) not in live.forgotten]
            if len(kept) >= limit or len(in_order) < count:
                return kept[:limit]
            count *= 4
