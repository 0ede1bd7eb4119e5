"""Ways to fill a catalog and to look into it."""

import json

from tests.tinyrec.sales.shops import opened
from tinyrec.catalog import stored_catalog
from tinyrec.catalog.catalog import read_catalog
from tinyrec.catalog.json_updates import store_updates


def put(url, records):
    with opened(url) as database:
        return store_updates(json.dumps(records).encode(), database, len(records))


def products(url):
    """By item, or by `SHOP:ITEM`. Variants' SKUs are left out."""
    with opened(url) as database, database.reading() as connection:
        every = [one for some in stored_catalog.read_all(connection) for one in some]
    return {":".join(filter(None, one.key)): one for one in every if not one.alias_of}


def tree(url):
    with opened(url) as database, database.reading() as connection:
        return stored_catalog.read_tree(connection)


def current(live):
    live.poller.poll()
    assert not live.trouble
    return live.value


def afresh(url):
    with opened(url) as database, database.reading() as connection:
        return read_catalog(connection)
