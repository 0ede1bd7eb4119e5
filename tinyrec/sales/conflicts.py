"""A line that contradicts a stored sale, in words."""

from datetime import UTC, datetime

from tinyrec.sales.changes import Conflict
from tinyrec.sales.identity import CANCELLED, UNKNOWN, Fact

CONFLICT = "has the id of a stored sale, and says otherwise"


def in_words(conflict: Conflict) -> str:
    stored, given = _fact(conflict.stored), _fact(conflict.given)
    return f"{conflict.item[:30]!r} is stored as {stored}, and here is {given}"


def _fact(fact: Fact) -> str:
    if fact == UNKNOWN:
        return "something else, by an earlier release"
    when = datetime.fromtimestamp(60 * fact.minute, UTC)
    return "cancelled" if fact.quantity == CANCELLED else f"{fact.quantity:,} at {when:%F %R} UTC"
