"""Find the customers that the database knows, by the start of their ids. It reads only indexes."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import sqlalchemy as sa

from hbase_schema.rows import ORDER_PREFIX, SESSION_PREFIX, VISITOR_PREFIX
from tinyrec.sales.order_lines import LineState
from tinyrec.storage.database.tables import people_history, sales_lines

NOT_CUSTOMERS = tuple(prefix.encode() for prefix in (VISITOR_PREFIX, SESSION_PREFIX, ORDER_PREFIX))
"""The starts of the ids of browsers, visits and orders that name nobody."""

_PAST_ANY_TEXT = b"\xff"
_LINES_SAMPLED = 2000
_MOST_SPELLINGS = 8
_IS_KEPT = sales_lines.c.state != LineState.REMOVED
_PLACES = (people_history.c.person, sa.true()), (sales_lines.c.buyer, _IS_KEPT)


def is_stored(connection: sa.Connection, person: str) -> bool:
    return any(
        connection.scalar(sa.select(column).where(column == person.encode(), counts).limit(1))
        for column, counts in _PLACES
    )


def customers_from(connection: sa.Connection, start: str, limit: int) -> list[str]:
    """Tracked people and buyers, in the order of their ids. `start` may be in any case."""
    found = {
        person
        for column, counts in _PLACES
        for spelling in _spellings(connection, column, start)
        for person in _distinct(connection, column, counts, spelling, limit)
    }
    return sorted(found)[:limit]


def frequent_buyers(connection: sa.Connection, limit: int) -> list[str]:
    """Those with most lines in a sample. A line's key is a digest, so the first ones are one."""
    sample = sa.select(sales_lines.c.buyer, _IS_KEPT).order_by(sales_lines.c.digest)
    lines = connection.execute(sample.limit(_LINES_SAMPLED))
    buyers = Counter(buyer for buyer, is_kept in lines if buyer and is_kept)
    ranked = sorted(buyers, key=lambda buyer: (-buyers[buyer], buyer))
    return [buyer.decode() for buyer in ranked if not buyer.startswith(NOT_CUSTOMERS)][:limit]


def _spellings(connection: sa.Connection, column: sa.Column[bytes], start: str) -> list[bytes]:
    """`start` in each mix of cases that some id may begin with.

    The index is by bytes, so each letter is tried both ways, and dead ends are dropped at once.
    """
    within = column >= sa.bindparam("least"), column < sa.bindparam("past")
    query, found = sa.select(column).where(*within).limit(1), [b""]
    for letter in start:
        cases = dict.fromkeys(case.encode() for case in (letter, letter.lower(), letter.upper()))
        found = [spelling + case for spelling in found for case in cases]
        if len(cases) > 1:
            bounds = ({"least": one, "past": one + _PAST_ANY_TEXT} for one in found)
            used = (one["least"] for one in bounds if connection.scalar(query, one))
            found = list(islice(used, _MOST_SPELLINGS))
    return found


def _distinct(
    connection: sa.Connection,
    column: sa.Column[bytes],
    counts: sa.ColumnElement[bool],
    start: bytes,
    limit: int,
) -> Iterator[str]:
    """Each query seeks the next id, so it passes over a buyer's lines, or all browsers, at once."""
    within = column >= sa.bindparam("least"), column < start + _PAST_ANY_TEXT
    query, least = (
        sa.select(column).where(*within, counts).order_by(column).limit(1),
        start or b"\0",
    )
    while limit and (person := connection.scalar(query, {"least": least})):
        if person.startswith(NOT_CUSTOMERS):
            least = person[: person.index(b":") + 1] + _PAST_ANY_TEXT
        else:
            least, limit = person + b"\0", limit - 1
            yield person.decode()
