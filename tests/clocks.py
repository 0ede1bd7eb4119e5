"""A machine whose time passes, and whose clock is set, as a test says."""

import sys
import time
from contextlib import contextmanager

from tests.tinyrec.sales.shops import NOON, opened
from tinyrec.events.retention import Expiry, check_clock
from tinyrec.experiments.summaries import refresh


class Machine:
    def __init__(self, monkeypatch):
        self.now, self._uptime = NOON, 0
        monkeypatch.setattr(time, "clock_gettime", lambda _: self._uptime)

    def clock(self):
        return self.now

    def passes(self, seconds):
        self.now += seconds
        self._uptime += seconds

    @contextmanager
    def wrong_by(self, seconds):
        """For 12 seconds, and any time that passes in the block."""
        self.now += seconds
        yield
        self.now -= seconds
        self.passes(12)


def work(url, machine, plans=()):
    """What a worker that has just started does, but for counting."""
    with opened(url) as database:
        check_clock(database, machine.clock)
        refresh(database, plans, clock=machine.clock)
        expiry = Expiry(database, lambda: {plan.name: plan for plan in plans}, machine.clock)
        while expiry():
            pass


def tinyrec_later(seconds, really=False):
    """The command, with its clock set ahead, or with that time `really` having passed."""
    program = f"""import time
wall, uptime = time.time, time.clock_gettime
time.time = lambda: wall() + {seconds}
time.clock_gettime = lambda which: uptime(which) + {seconds if really else 0}
from tinyrec_app.cli.main import main
main()"""
    return sys.executable, "-c", program
