import asyncio

from tinyrec.serving.batcher import Batcher


def calls_for(scenario, max_batch=256, prompt_seconds=60):
    """Run `scenario(ask, release)`. Calls wait for the release, and then negate their queries."""
    calls = []

    async def run():
        release = asyncio.Event()

        async def call(queries, deadline):
            calls.append((queries, deadline))
            await release.wait()
            return [-query for query in queries]

        batcher = Batcher(call, max_batch, prompt_seconds)
        async with asyncio.timeout(30):
            await scenario(lambda query: batcher.ask(query, deadline=100 + query), release)

    asyncio.run(run())
    return calls


def test_a_lone_query_goes_at_once_and_later_ones_are_gathered_under_the_earliest_deadline():
    async def scenario(ask, release):
        futures = []
        for query in range(7):
            futures.append(ask(query))
            await asyncio.sleep(0)
        release.set()
        assert await asyncio.gather(*futures) == [0, -1, -2, -3, -4, -5, -6]

    assert calls_for(scenario, max_batch=4) == [([0], 100), ([1, 2, 3, 4], 101), ([5, 6], 105)]


def test_one_object_is_sent_once_for_all_who_wait_and_again_for_those_who_come_later():
    async def scenario(ask, release):
        futures = [ask(query) for query in (1, 2, 1)]
        await asyncio.sleep(0)
        futures.append(ask(1))
        release.set()
        assert await asyncio.gather(*futures) == [-1, -2, -1, -1]

    assert calls_for(scenario) == [([1, 2], 101), ([1], 101)]


def test_a_crowd_goes_in_a_few_calls_side_by_side():
    async def scenario(ask, _):
        for query in range(200):
            ask(query)
        await asyncio.sleep(0.05)

    assert [len(queries) for queries, _ in calls_for(scenario)] == [100, 50, 25]


def test_a_slow_call_stops_holding_up_the_next():
    async def scenario(ask, _):
        for query in range(3):
            ask(query)
            await asyncio.sleep(0.05)

    assert [queries for queries, _ in calls_for(scenario, prompt_seconds=0.001)] == [[0], [1], [2]]


def test_a_failed_call_fails_only_its_own_queries():
    async def call(queries, _):
        return [1 / query for query in queries]

    async def scenario():
        batcher = Batcher(call, max_batch=1, prompt_seconds=60)
        return await asyncio.gather(batcher.ask(0, 0), batcher.ask(2, 0), return_exceptions=True)

    failure, result = asyncio.run(scenario())
    assert (type(failure), result) == (ZeroDivisionError, 0.5)
