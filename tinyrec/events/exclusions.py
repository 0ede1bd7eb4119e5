"""What the collector set aside of pages' events: its effect on the counts, and its totals."""

from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa
from msgspec.structs import replace

from tinyrec.readers.events import Event, Reason
from tinyrec.storage.database import bulk
from tinyrec.storage.database.tables import event_exclusions

MEANINGS: dict[Reason, str] = {
    "robot": "not counted, since they came from a crawler or a page that nobody opened",
    "no_user_token": "counted without their userid, which had no valid user_token",
    "no_receipt": "kept out of an experiment, since they echo no reply to that visitor",
    "experiment_limit": "kept out of an experiment, since their address had added too much to it",
    "build_limit": "kept out of builds, since their address had sent too many views or carts",
    "name_limit": "counted under the name 'other', since pages had sent too many names",
}

_OF_EXPERIMENTS: frozenset[Reason] = frozenset(["no_receipt", "experiment_limit"])


def apply(connection: sa.Connection, events: Sequence[Event]) -> Sequence[Event]:
    """Add the marks of new events to the totals, and return the events as they are to count."""
    totals = Counter(
        (reason.encode(), event.experiment.encode() if reason in _OF_EXPERIMENTS else b"")
        for event in events
        for reason in event.set_aside
    )
    if not totals:
        return events
    bulk.add_up(connection, event_exclusions, [(*key, n) for key, n in sorted(totals.items())])
    return [counted for event in events if (counted := _as_counted(event))]


def totals(connection: sa.Connection, experiment: str | None = None) -> dict[Reason, int]:
    """Events by reason: all of them, or those that were kept out of one experiment."""
    found = Counter[str]()
    if sa.inspect(connection).has_table(event_exclusions.name):  # a reader migrates nothing
        for reason, name, events in connection.execute(event_exclusions.select()):
            if experiment in (None, name.decode()):
                found[reason.decode()] += events
    return {reason: found[reason] for reason in MEANINGS if found[reason]}


def _as_counted(event: Event) -> Event | None:
    if "robot" in event.set_aside:
        return None
    if _OF_EXPERIMENTS.isdisjoint(event.set_aside):
        return event
    return None if event.type == "assignment" else replace(event, experiment="", variant="")
