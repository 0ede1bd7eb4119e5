import asyncio

from mixer.batcher import Batcher


def test_a_lone_query_goes_at_once_and_a_crowd_is_gathered():
    calls = []

    async def scenario():
        release = asyncio.Event()

        async def call(queries, _):
            calls.append(queries)
            await release.wait()
            return [-query for query in queries]

        batcher = Batcher(call, max_batch=4)
        futures = []
        for query in range(9):
            futures.append(batcher.ask(query, deadline=0))
            await asyncio.sleep(0)
        assert calls == [[0], [1]]
        futures.pop(3).cancel()
        release.set()
        return await asyncio.gather(*futures)

    assert asyncio.run(scenario()) == [0, -1, -2, -4, -5, -6, -7, -8]
    assert calls[2:] == [[2, 4, 5], [6, 7, 8]]


def test_a_failed_call_fails_only_its_own_queries():
    async def call(queries, _):
        return [1 / query for query in queries]

    async def scenario():
        batcher = Batcher(call, max_batch=1)
        return await asyncio.gather(batcher.ask(0, 0), batcher.ask(2, 0), return_exceptions=True)

    failure, result = asyncio.run(scenario())
    assert (type(failure), result) == (ZeroDivisionError, 0.5)
