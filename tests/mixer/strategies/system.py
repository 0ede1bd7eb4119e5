"""Ask for the strategies' lists, from real servers or inside the test's own process."""

import asyncio
from contextlib import contextmanager

from tests.jobs import build_into
from tinyrec.ids import Item
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.evaluation.replay import replayer


@contextmanager
def own_server(folder, log, job=None):
    build_into(url := f"sqlite:///{folder}/store.db", log, job)

    async def ask(query):
        pairs = [(k, one) for k, v in query.items() for one in (v if isinstance(v, list) else [v])]
        return await replayer(open_store(url), None)(pairs)

    yield lambda **query: asyncio.run(ask(query))


def spelled(event):
    return str(Item(event.shop, event.item))


def strategy_queries(log):
    """A mix of every kind of request, about some of a log's clicks."""
    for n in range(0, len(log), len(log) // 40 + 1):
        click, recent = log[n], list(map(spelled, log[n : n + 1 + n % 7]))
        yield {"strategy": "session", "recent": recent, "explain": "true"}
        yield {"strategy": "session", "userid": click.user}
        yield {"strategy": "popular", "shopid": click.shop, "fill": "true"}
        yield {"itemid": click.item, "shopid": click.shop, "min_degree": 9, "fill": "true"}
