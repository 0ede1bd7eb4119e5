"""Whether a strategy is built, as a command sees it in the store and the database."""

from contextlib import closing

from tinyrec.ranking.lists import BESTSELLERS, DEGREE
from tinyrec.storage.database.urls import parse_url


def why_not_built(store_url: str, database_url: str, strategy: str) -> str:
    """What is missing, and how to build it. It is empty for a strategy that is built."""
    if strategy == BESTSELLERS:
        from tinyrec.sales.ledger import read_state
        from tinyrec.storage.database.connections import Database

        with closing(Database(parse_url(database_url))) as database, database.reading() as reading:
            has_sales = read_state(reading).batch
        return "" if has_sales else "no sales are loaded. Run `tinyrec sales load`"
    from hbase_schema.rows import CLICKS
    from tinyrec.storage.stores.urls import open_store

    store = open_store(store_url)
    if not (live := store.catalog(CLICKS).live):
        return f"{store} holds no clicks. Run `tinyrec build`, or give the servers' --store"
    if strategy not in (DEGREE, *live.summary.get("strategies", ())):
        return f"run `tinyrec build` again, with {strategy} among its --strategies"
    return ""
