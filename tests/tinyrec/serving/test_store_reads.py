import asyncio
import threading
import time

import pytest

from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.store_reads import StoreReads
from tinyrec.storage.stores.store import deadline


def test_the_queue_is_bounded_and_a_read_that_waited_too_long_is_not_made():
    release, made = threading.Event(), []

    def read(keys):
        made.append(deadline(1000) - time.monotonic())
        assert release.wait(30)
        return dict.fromkeys(keys, b"")

    async def scenario():
        reads, now = StoreReads("test"), time.monotonic()
        stuck = [reads.start(read, now + 60, [b"k"] * 255) for _ in range(4)]
        late = reads.start(read, now + 1, [b"k"] * 4)
        with pytest.raises(ServiceError) as refusal:
            reads.start(read, now + 60, [b"k"])
        assert refusal.value.code is Code.OVERLOADED
        await asyncio.sleep(0.6)
        release.set()
        await asyncio.gather(*stuck)
        with pytest.raises(ServiceError, match="half of its time"):
            await late
        assert await reads.start(read, now + 60, [b"k"]) == {b"k": b""}
        reads.close()

    asyncio.run(scenario())
    assert len(made) == 5
    assert all(0 < seconds <= 60 for seconds in made)
