import asyncio

from tests.processes import eventually
from tinyrec.background import Outage, Poller


def test_an_outage_is_told_once_for_each_cause_and_then_its_end():
    said, causes = [], iter(["", "away", "away", "full {}", "", ""])

    def refresh():
        if cause := next(causes):
            raise OSError(cause)

    poller, troubles = Poller(refresh, (OSError,), Outage("no: {}", "yes", said.append)), []
    for _ in range(6):
        poller.poll()
        troubles.append(poller.error is not None)
    assert said == ["no: away", "no: full {}", "yes"]
    assert troubles == [False, True, True, True, False, False]


def test_a_poller_is_entered_after_one_poll_and_outlives_a_fault(caplog):
    polls = []

    def refresh():
        polls.append(len(polls))
        if len(polls) == 1:
            raise ZeroDivisionError

    async def scenario():
        poller = Poller(refresh, (OSError,), Outage("{}", ""), pause_seconds=600)
        async with poller.followed():
            assert polls == [0]
            poller.wake()
            eventually(lambda: polls == [0, 1])

    asyncio.run(scenario())
    assert [record.message for record in caplog.records] == ["background work failed"]
