"""A worker: it counts what the logs hold, keeps Redis fresh, and expires old events."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from tinyrec.background import Outage
from tinyrec.events.batches import BATCH_EVENTS, EventCounter
from tinyrec.events.log.contract import EventLog, LogReader, ReplacedError
from tinyrec.events.log.positions import OvertakenError, waiting
from tinyrec.events.records import batch_of
from tinyrec.readers.progress import Progress
from tinyrec.storage.database.errors import DatabaseError, LostError

_IDLE_SECONDS = 0.15
_RETRY_SECONDS = 1
_log = logging.getLogger(__name__)


class Intake:
    """One log's way into the counts. After any failure it begins again at the stored positions."""

    def __init__(self, log: EventLog, counter: EventCounter, shares: bool = True) -> None:
        self._log = log
        self._counter = counter
        self._shares = shares
        self._reader: LogReader | None = None

    @property
    def log_name(self) -> str:
        """Empty while it has no reader."""
        return self._reader.name if self._reader else ""

    def step(self) -> int:
        """Count a batch, and return how many records it had."""
        reader = self._reader = self._reader or self._log.reader(self._shares)
        try:
            if stretches := reader.read(BATCH_EVENTS):
                self._counter.count(batch := batch_of(stretches), reader.name, stretches)
                reader.release(stretches)
                if batch.rejects:
                    _log.warning("set aside as unreadable: %d", len(batch.rejects))
        except (OvertakenError, ReplacedError):
            self.close()
            return 0
        except BaseException:
            self.close()
            raise
        return sum(len(stretch.records) for stretch in stretches)

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            with suppress(DatabaseError):  # Kafka may hand it partitions as it leaves
                reader.close()


def catch_up(log: EventLog, counter: EventCounter, progress: Progress) -> None:
    """Count all that the log holds now, beside any workers."""
    ends = log.ends()
    if left := waiting(counter.database, log, ends):
        progress.begin("Counting the events that wait in the log", left)
    with closing(Intake(log, counter, shares=False)) as intake:
        while True:
            intake.step()  # at least once, which lets go of what a killed worker had counted
            if ends[0] and intake.log_name not in ("", ends[0]):  # the log was made anew
                ends = log.ends()
            before, left = left, waiting(counter.database, log, ends)
            if not left:
                return
            progress.advance(before - left)


def work(
    counter: EventCounter,
    logs: Sequence[EventLog],
    chores: Sequence[Callable[[], object]],
    stop: threading.Event,
    is_ready: Callable[[], bool],
) -> None:
    """Until stopped. The database and Kafka may be away for any time.

    It waits until `is_ready` says that there are tables, at the start and after any failure.
    """
    intakes, ready = [Intake(log, counter) for log in logs], False
    outage = Outage("{}. Trying again", "counting events again")
    try:
        while not stop.is_set():
            try:
                records = 0
                if ready := ready or is_ready():
                    records = sum(intake.step() for intake in intakes)
                    for chore in chores:
                        chore()
            except DatabaseError as error:
                outage.failed(error)
                if isinstance(error, LostError):  # a restored one has earlier positions
                    for intake in intakes:
                        intake.close()
                ready, pause = False, float(_RETRY_SECONDS)
            else:
                outage.worked()
                pause = _IDLE_SECONDS if records < BATCH_EVENTS // 20 else 0
            if pause:
                with counter.database.visited():
                    stop.wait(pause)
    finally:
        for intake in intakes:
            intake.close()
