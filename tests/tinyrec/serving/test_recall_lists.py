import asyncio
import threading

import pytest

from hbase_schema.rows import CLICKS, FORMAT
from protos.recall_pb2 import StrategyQuery, UserQuery
from recall_user.service import RECALL_USER
from recall_user.strategies import recall_strategy
from tests.brute_force import BruteForce
from tests.jobs import build_into, click_job
from tests.logs import dense_log, write_csv
from tinyrec.ranking.lists import BUILT_STRATEGIES
from tinyrec.serving.cache import Cache
from tinyrec.serving.recall_service import RecallLists
from tinyrec.serving.store_reads import StoreReads
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.urls import open_store

LOG = dense_log(seed=5)
USERS = sorted({click.user for click in LOG})
JOB = click_job(strategies=BUILT_STRATEGIES)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    build_into(url := f"sqlite:///{folder}/store.db", write_csv(folder / "log", LOG), JOB)
    return open_store(url)


@pytest.fixture
def live(store):
    return LiveGeneration(store, CLICKS, FORMAT).refresh()


def _watch_reads(live, monkeypatch, before=lambda: None):
    tables, heads = [], live.snapshot.reader.heads

    def watched(table, keys):
        before()
        tables.append(table)
        return heads(table, keys)

    monkeypatch.setattr(live.snapshot.reader, "heads", watched)
    return tables


def test_lone_calls_share_reads_and_one_in_a_hurry_fails_no_other(live, monkeypatch):
    store_answers = threading.Event()
    tables = _watch_reads(live, monkeypatch, lambda: store_answers.wait(30))

    async def scenario():
        reads = StoreReads("test")
        lists = RecallLists(RECALL_USER, live, Cache("test", 0), reads.start)
        hurried, *patient = [
            asyncio.create_task(lists.answer([UserQuery(userid=user)], 60 if n else 0.001))
            for n, user in enumerate(USERS[:10])
        ]
        assert "in time" in str((await hurried)[1])
        store_answers.set()
        answers = await asyncio.gather(*patient)
        reads.close()
        return [batch.results[0].items for batch, _ in answers]

    found = [[(n.shopid, n.itemid, n.degree) for n in items] for items in asyncio.run(scenario())]
    assert found == list(map(BruteForce(LOG).recall_user, USERS[1:10]))
    assert tables == ["users", "items"]


def test_links_are_read_once_for_a_batch_even_with_no_cache(live, monkeypatch):
    def lists_with(service):
        keys = [StrategyQuery(strategy="for_you", userid=user, repeats=True) for user in USERS]
        return service.find(live.snapshot, [service.key_of(key, live.snapshot) for key in keys])

    cached, uncached = lists_with(recall_strategy(1 << 20)), recall_strategy(0)
    uncached.prepare(live.snapshot)
    tables = _watch_reads(live, monkeypatch)
    assert all(one.items for one in cached)
    assert lists_with(uncached) == cached
    assert tables.count("learned") == 1
