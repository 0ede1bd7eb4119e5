"""The stored counts: a row for each place in each minute, quarter of an hour, hour and UTC day.

Any stretch of minutes is a few runs of such cells, and every zone's hours begin on a quarter.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import add

import sqlalchemy as sa

from tinyrec.events.figures import CARTS, COUNTS, MILLION, REVENUE, CountsToAdd, no_counts
from tinyrec.storage.database import bulk
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.database.tables import event_counts

SPANS = (1, 15, 60, 1440)
_RUNS_AT_ONCE = 200  # SQLite limits the parts of a UNION

Key = tuple[int, tuple[bytes, ...]]
"""A bucket's number, and a value of each dimension."""


def add_tally(connection: sa.Connection, tally: CountsToAdd) -> None:
    rows = []
    for span in SPANS:
        cells = CountsToAdd(no_counts)
        for (minute, place), counts in tally.items():
            cell = minute - minute % span, place
            cells[cell] = list(map(add, cells[cell], counts)) if cell in cells else counts
        # Revenue has two columns, so that no sum of it can overflow.
        rows += [
            (
                span,
                minute,
                *place.split(b"\0"),
                *counts[:REVENUE],
                *divmod(counts[REVENUE], MILLION),
                counts[CARTS],
            )
            for (minute, place), counts in sorted(cells.items())
            if any(counts)
        ]
        tally = cells
    bulk.add_up(connection, event_counts, rows)


def extent(connection: sa.Connection) -> tuple[int, int] | None:
    """The first minute that has counts, and the one after the last."""
    minute, of_minutes = event_counts.c.minute, event_counts.c.span == 1
    first, last = (
        connection.scalar(sa.select(minute).where(of_minutes).order_by(order).limit(1))
        for order in (minute, minute.desc())
    )
    return None if first is None or last is None else (first, last + 1)


def add_up(
    connection: sa.Connection, edges: Sequence[int], dimensions: Sequence[str], most_rows: int
) -> dict[Key, list[int]]:
    """The counts in each bucket of minutes between two edges. It stops once past `most_rows`."""
    sums: defaultdict[Key, list[int]] = defaultdict(no_counts)
    stored = connection.exec_driver_sql("SELECT * FROM event_counts LIMIT 0")
    has_carts = "carts" in stored.keys()  # noqa: SIM118 - a reader migrates nothing
    stored.close()
    for query in _queries(edges, dimensions, has_carts, dialect_of(connection).whole_number):
        for minute, *row, millionths in connection.execute(sa.text(query)):
            key = bisect_right(edges, minute) - 1, tuple(row[: len(dimensions)])
            row[len(dimensions) + REVENUE] = row[len(dimensions) + REVENUE] * MILLION + millionths
            sums[key] = list(map(add, sums[key], row[len(dimensions) :]))
            if len(sums) > most_rows:
                return sums
    return sums


def _queries(
    edges: Sequence[int], dimensions: Sequence[str], has_carts: bool, whole_number: str
) -> Iterator[str]:
    """The database adds up each bucket's cells, since a row costs most once it has left there."""
    columns = *COUNTS[:CARTS], "carts" if has_carts else "0", "revenue_millionths"
    added = [f"CAST(SUM({name}) AS {whole_number})" for name in columns]
    selects = []
    for span, first, end, step in _runs(edges):
        groups = [*([f"minute - (minute - {first}) % {step}"] * (end - first > step)), *dimensions]
        selects.append(
            f"SELECT {', '.join(['MIN(minute)', *dimensions, *added])} FROM event_counts "
            f"WHERE span = {span} AND minute BETWEEN {first} AND {end - 1} "
            f"GROUP BY {', '.join(groups) or 'span'}"
        )
    for start in range(0, len(selects), _RUNS_AT_ONCE):
        yield " UNION ALL ".join(selects[start : start + _RUNS_AT_ONCE])


def _runs(edges: Sequence[int]) -> list[tuple[int, int, int, int]]:
    """A span, a first minute, an end, and how many minutes of the run each bucket has."""
    runs: list[tuple[int, int, int, int]] = []
    for bucket in pairwise(edges):
        for span, first, end in _cover(*bucket, SPANS):
            step = end - first
            if runs and (runs[-1][0], *runs[-1][2:]) == (span, first, step):
                first = runs.pop()[1]
            runs.append((span, first, end, step))
    return runs


def _cover(first: int, end: int, spans: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """The fewest cells that make up the minutes, as runs of one span, in order."""
    if first < end:
        *finer, span = spans
        inner_first, inner_end = -(-first // span) * span, end // span * span
        if inner_first >= inner_end:
            yield from _cover(first, end, finer)
        else:
            yield from _cover(first, inner_first, finer)
            yield span, inner_first, inner_end
            yield from _cover(inner_end, end, finer)
