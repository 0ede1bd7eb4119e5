"""Whether the slots and their running experiments have the strategies that they serve."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress

from database.connections import Database
from database.errors import DatabaseError
from database.urls import parse_url
from mixer.rules.stored import read_rulebook
from ranking.lists import DEGREE
from stores.deadline import within
from stores.errors import StoreError
from tinyrec.built_strategies import why_not_built
from tinyrec.doctor.finding import CHECK_SECONDS, Finding


def check_slots(store_url: str, database_url: str) -> Iterator[Finding]:
    """Other checks report a store that is empty, and one or a database that cannot be read."""
    with suppress(DatabaseError, StoreError):
        with closing(Database(parse_url(database_url), CHECK_SECONDS)) as database:
            rulebook = read_rulebook(database)
        running = (one for one in rulebook.experiments.values() if not one.stopped_at)
        tested = [(one.slot, variant.options) for one in running for variant in one.variants]
        slots_of = defaultdict[str, set[str]](set)
        for name, options in [*rulebook.slots.items(), *tested]:
            if not options.off and options.strategy != DEGREE:
                slots_of[options.strategy].add(name)
        for strategy, names in sorted(slots_of.items()):
            with within(CHECK_SECONDS):
                reason = why_not_built(store_url, database_url, strategy)
            if reason:
                message = f"{strategy} is not built, and is needed by {', '.join(sorted(names))}"
                yield Finding("failed", "slots", message, reason)
