import asyncio
import os
import signal
import time

import pytest

from tinyrec.serving.processes import ChildProcess, supervise


@pytest.mark.parametrize("turns", range(10))
def test_a_signal_stops_it_at_any_moment_of_a_childs_death(tmp_path, turns):
    script = 'echo $$ >"$0"; echo ready; read settings; read end'
    child = ChildProcess("shell", ["/bin/sh", "-c", script, str(tmp_path / "pid")], b"", {})

    async def scenario():
        ready = asyncio.Event()
        supervising = asyncio.create_task(supervise([[child]], ready.set))
        await ready.wait()
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        time.sleep(0.05)  # the loop stands still, so its next turn is the first to see the death
        for _ in range(turns):
            await asyncio.sleep(0)
        signal.raise_signal(signal.SIGTERM)
        assert (await asyncio.wait([supervising], timeout=10))[0]

    asyncio.run(scenario())
