import asyncio

import pytest

from tinyrec.serving.cache import Cache


class Loader:
    def __init__(self, value=b"value"):
        self.calls = []
        self.value = value

    def __call__(self, keys):
        self.calls.append(keys)
        return asyncio.create_task(self._load(keys))

    async def _load(self, keys):
        await asyncio.sleep(0.001)
        if isinstance(self.value, Exception):
            raise self.value
        return dict.fromkeys(keys, self.value)


def ask_in_turn(cache, load, *asks):
    async def ask(generation, key):
        return (cache.held(generation, [key]) or await cache.load(generation, [key], load))[key]

    async def ask_all():
        return [await ask(*asked) for asked in asks]

    return asyncio.run(ask_all())


def test_a_miss_is_remembered_for_its_generation_only():
    load = Loader(b"")
    ask_in_turn(Cache("test", 10_000), load, ("1", b"k"), ("1", b"k"), ("2", b"k"))
    assert len(load.calls) == 2


@pytest.mark.parametrize(("value", "others"), [(b"x" * 4000, 2), (b"", 100)])
def test_the_least_recently_used_go_when_the_bytes_run_out(value, others):
    load = Loader(value)
    asks = [("1", b"%d" % n) for n in range(others + 1)]
    ask_in_turn(Cache("test", 10_000), load, *asks, asks[-1], asks[0])
    assert load.calls[others + 1 :] == [[b"0"]]


def test_a_cache_of_no_size_still_answers():
    assert ask_in_turn(Cache("test", 0), Loader(), ("1", b"k"), ("1", b"k")) == [b"value"] * 2


def test_a_key_is_loaded_once_however_many_ask_and_whoever_gives_up():
    cache, load = Cache("test", 10_000), Loader()

    async def crowd():
        first = asyncio.create_task(cache.load("1", [b"a", b"a"], load))
        rest = [asyncio.create_task(cache.load("1", [b"a", b"b"], load)) for _ in range(50)]
        await asyncio.sleep(0)
        first.cancel()
        return await asyncio.gather(*rest)

    assert asyncio.run(crowd()) == [{b"a": b"value", b"b": b"value"}] * 50
    assert sorted(load.calls) == [[b"a"], [b"b"]]


def test_a_failure_is_not_remembered():
    cache = Cache("test", 10_000)
    with pytest.raises(OSError, match="away"):
        ask_in_turn(cache, Loader(OSError("away")), ("1", b"k"))
    assert ask_in_turn(cache, Loader(), ("1", b"k")) == [b"value"]


def test_a_past_generation_takes_no_memory():
    cache = Cache("test", 10_000)
    ask_in_turn(cache, Loader(), ("1", b"a"), ("1", b"b"), ("2", b"a"))
    assert cache.held("2", [b"a"]) == {b"a": b"value"}
    assert cache.held("1", [b"a", b"b"]) == {}
