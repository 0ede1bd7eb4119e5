"""Workers are killed at random, and each server once, while events stream in.

CHAOS_EVENTS sets how many.
"""

import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes import ENVIRONMENT, TINYREC, eventually, serving
from tests.slow import on_mariadb_and_postgresql
from tests.tinyrec.events.brute_force import DAY, DIMENSIONS, BruteForce, as_report
from tests.tinyrec.events.pipeline import EVENTS, lines_of, raw_events, served
from tests.tinyrec.events.traffic import crowd
from tests.tinyrec.sales import shops

COUNT = int(os.environ.get("CHAOS_EVENTS", 30_000))
REQUESTS = max(150, COUNT // 2000)


class Workers:
    def __init__(self, folder, options):
        self._command, self._folder, self.log = (
            [*TINYREC, "events", "work", *options],
            folder,
            folder / "log",
        )
        self._running = [self._start() for _ in range(2)]
        self.kills = 0

    def keep_killing(self, stop):
        pick = random.Random(0)
        while not stop.wait(pick.uniform(2, 14)):
            victim = self._running.pop(pick.randrange(2))
            assert victim.poll() is None, self.log.read_text()
            victim.kill()
            victim.wait()
            self._running.append(self._start())
            self.kills += 1

    def stop(self):
        for worker in self._running:
            worker.terminate()
        return [worker.wait(60) for worker in self._running]

    def _start(self):
        with self.log.open("a") as log:
            return subprocess.Popen(self._command, cwd=self._folder, env=ENVIRONMENT, stderr=log)


@on_mariadb_and_postgresql
@pytest.mark.release
def test_every_figure_is_exact_and_no_acknowledged_event_is_lost(
    tmp_path, tinyrec, kafka, any_sql_server, redis_server
):
    url, now, stop = any_sql_server.new_database(), int(time.time()), threading.Event()
    options = [f"--database={url}", f"--kafka={kafka.new_topic()}", f"--redis={redis_server.url}"]
    events = crowd(0, COUNT, now - 3 * DAY, 3 * DAY)
    tinyrec("events", "configure", "--feed-sales", options[0])
    victims = {
        REQUESTS * n // 4: daemon
        for n, daemon in enumerate([kafka, redis_server, any_sql_server], 1)
    }

    def pipeline():
        status, reply = server.get("/admin/v1/events")
        return reply if status == 200 else {}

    def send(number):
        """It is never sent again once it is acknowledged."""
        body = lines_of(
            events[len(events) * number // REQUESTS : len(events) * (number + 1) // REQUESTS]
        )
        while (status := server.request(EVENTS, "POST", body=body)[0].status) != 202:
            assert status == 503
            time.sleep(0.2)

    def restart(daemon):
        with daemon.away():
            time.sleep(1)

    with (
        serving(tmp_path, "mixer", "--event-workers=0", "--event-rate=0", *options) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        workers = Workers(tmp_path, options)
        faults = [pool.submit(workers.keep_killing, stop)]
        try:
            for number in range(REQUESTS):
                if number in victims:
                    counted = eventually(lambda: pipeline(), 120)["counted"]
                    send(number)  # so that the fault meets workers that are at work
                    eventually(lambda c=counted: pipeline().get("counted", 0) > c, 180)
                    faults.append(pool.submit(restart, victims[number]))
                else:
                    send(number)
            for fault in faults[1:]:
                fault.result()
            eventually(lambda: workers.kills)
            stop.set()
            eventually(lambda: pipeline().get("waiting") == 0, 600)
            eventually(lambda: server.get("/api/v1/reports/live")[1]["source"] == "redis")
            faults[0].result()

            expected = BruteForce(events)
            assert expected.report()[()]["payments"] > COUNT // 200
            for by in (
                (),
                DIMENSIONS,
                ("minute", "platform"),
                ("hour", *DIMENSIONS),
                ("day", "channel"),
            ):
                assert served(server, by) == expected.report(by)

            def is_live_exact():
                live, by = server.get("/api/v1/reports/live")[1], ("minute", "platform")
                end = live["now"] // 60 * 60 + 60
                return as_report(live["rows"], by) == expected.report(by, end - 3600, end)

            eventually(is_live_exact)
            print(f"Workers killed: {workers.kills}. {pipeline() | {'latest': None}}")
        finally:
            stop.set()
            faults[0].exception()
            workers.stop()
    assert sorted(one["id"] for one in raw_events(url)) == sorted(
        one["id"] for one in expected.events
    )
    lines = {
        (e["order_id"], n): 1 for e in expected.events if e["type"] == "order" for n in _numbered(e)
    }
    assert len(shops.stored(url)) == len(lines)
    assert "Traceback" not in workers.log.read_text()


def _numbered(order):
    items = [line["itemid"] for line in order["items"]]
    return [(item, items[:place].count(item)) for place, item in enumerate(items)]
