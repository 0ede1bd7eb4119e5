"""Compare each sorted set with the rank that it should hold."""

from collections.abc import Callable
from contextlib import closing

import redis

from database.connections import Database
from database.errors import DatabaseError
from readers.progress import Progress
from sales_rank.ranks import Ranks
from sales_rank.recount import Rank
from sales_rank.sorted_sets.clients import connect
from sales_rank.sorted_sets.layout import HEAD, Layout
from sales_rank.standings import Standings, advance
from sales_rank.verifying import Check, rank_of, top_of


def check_sorted_sets(
    url: str, database: Database, standings: Standings, pinned: float | None, progress: Progress
) -> Check | None:
    """Nothing, if Redis holds no whole ranks of this catalog. A server may be writing meanwhile."""
    layout, ranks = Layout(standings.state.ledger, pinned), standings.ranks
    sets: list[tuple[str, Callable[[Ranks, str], Rank], str]] = [
        *((layout.shop(shop), top_of, shop) for shop in ranks.totals.shops.ids),
        *((layout.category(name), rank_of, name) for name in ranks.members.categories.labels),
    ]
    check = Check("sorted sets in Redis")
    progress.begin("Reading Redis", len(sets))
    with closing(connect(url)) as client:
        for key, served, name in sets:
            stamp, members = _read(client, layout.stamp, key)
            if stamp and stamp != standings.stamp:
                minute, batch, _ = map(int, stamp.split())
                with database.reading() as connection:
                    standings = advance(connection, standings, 60 * minute, batch)
            if stamp != standings.stamp:
                return None
            found = [(item, -int(score)) for item, score in members if item != HEAD]
            check.compare_ranks(repr(key), found, served(standings.ranks, name))
            progress.advance(1)
    return check


def _read(client: redis.Redis, stamp_key: str, key: str) -> tuple[str, list[tuple[str, float]]]:
    try:
        with client.pipeline() as together:
            together.get(stamp_key)
            together.zrange(key, 0, -1, withscores=True)
            stamp, members = together.execute()
    except redis.RedisError as error:
        raise DatabaseError(f"Redis: {error}") from None
    return stamp, members
