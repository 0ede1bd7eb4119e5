"""Clients that keep asking while a test breaks things, and check every answer."""

import http.client
import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from urllib.parse import urlencode

from tests.brute_force import BruteForce
from tests.processes import eventually

RECOVERY_SECONDS = 15
_CLIENTS = 8
_MOST_SECONDS = 900
_HANG_SECONDS = 10
_PAUSE_SECONDS = 0.01


class Load:
    """An outcome is `good`, `degraded` or `failed`. A wrong answer or a hang is raised."""

    def __init__(self, address, logs):
        self._address = address
        self._clicks = logs[0]
        self._truths = [BruteForce(log) for log in logs]
        self._user_lists = [cache(truth.recall_user) for truth in self._truths]
        self._outcomes = []
        self._until = time.monotonic() + _MOST_SECONDS
        self.clients = []

    def stop(self):
        self._until = 0

    def keep_asking(self, seed):
        rng = random.Random(seed)
        with closing(http.client.HTTPConnection(self._address, timeout=_HANG_SECONDS)) as line:
            while time.monotonic() < self._until:
                click, user = rng.choice(self._clicks), rng.choice(self._clicks).user
                query = {"shopid": click.shop, "itemid": click.item, "userid": user}
                line.request("GET", f"/api/v1/recommend?{urlencode(query)}")
                response = line.getresponse()
                self._outcomes.append(self._judge(query, response, json.loads(response.read())))
                time.sleep(_PAUSE_SECONDS)

    def _judge(self, query, response, reply):
        if response.status != 200:
            assert (response.status, response.getheader("Retry-After")) == (503, "1"), reply
            return "failed"
        degraded = reply["degraded"]
        # While servers move to a new generation, each list is of the old one or of the new.
        firsts = [truth.recall_item(query["shopid"], query["itemid"]) for truth in self._truths]
        seconds = [user_list(query["userid"]) for user_list in self._user_lists]
        assert reply["items"] in [
            BruteForce.mix(first, second)
            for first in ([[]] if "recall_item" in degraded else firsts)
            for second in ([[]] if "recall_user" in degraded else seconds)
        ], (query, reply)
        return "degraded" if degraded else "good"

    def next(self, count=200):
        """The outcomes of the next few requests."""
        start = len(self._outcomes)
        eventually(lambda: self._count() >= start + count, 120)
        return Counter(self._outcomes[start : start + count])

    @contextmanager
    def watch(self):
        """Count the outcomes from now until a little after the block."""
        start, seen = len(self._outcomes), Counter()
        yield seen
        self.next()
        seen.update(self._outcomes[start:])

    def recovers(self):
        """Return the seconds until an unbroken run of good answers began."""
        started = time.monotonic()
        while (waited := time.monotonic() - started) < RECOVERY_SECONDS:
            if set(self.next(100)) == {"good"}:
                return waited
        raise AssertionError(f"still failing after {RECOVERY_SECONDS} s: {self.next(20)}")

    def _count(self):
        for client in self.clients:
            assert not client.done(), client.result()
        return len(self._outcomes)


@contextmanager
def under_load(address, *logs):
    """Ask about the first log's items and users. An answer may come from any of the logs."""
    load = Load(address, logs)
    with ThreadPoolExecutor(_CLIENTS) as pool:
        load.clients = [pool.submit(load.keep_asking, seed) for seed in range(_CLIENTS)]
        try:
            load.recovers()
            yield load
        finally:
            load.stop()
        for client in load.clients:
            client.result()
