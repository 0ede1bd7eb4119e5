"""An experiment's people, and all that each did from the moment they first met it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from tinyrec.events import exclusions
from tinyrec.events.credit import CART, VISITOR
from tinyrec.events.figures import DAY, DIMENSIONS, MILLION
from tinyrec.events.simulated import SIMULATED
from tinyrec.experiments.inference import Values
from tinyrec.experiments.metrics import OF_LINES, OF_LISTS, AnalysisPlan
from tinyrec.storage.database.tables import event_exposures, event_lines, event_links

Numbers = NDArray[np.int64]

_ROWS_AT_ONCE = 20_000
_EXPERIMENT = DIMENSIONS.index("experiment")
_FOR_EVER = 1 << 62


@dataclass(frozen=True)
class Deeds:
    """Rows, each of one person on one day."""

    person: Numbers
    day: Numbers
    figures: dict[str, Values]


@dataclass(frozen=True)
class People:
    variant: Numbers
    """The first that each met. To drop or move those who met another would bias the comparison."""
    first_day: Numbers
    deeds: tuple[Deeds, Deeds]
    in_several: int
    strays: int
    """Those whose events name a variant that the experiment does not have."""
    other_lines: int
    """Order lines of its time that are of none of its people."""
    too_early: int
    """Those with events in it that are dated before it began."""
    set_aside: int
    """Events of pages that the collector kept out of it."""
    simulated: bool
    """Whether any of its people is a made-up shopper."""


def read_people(connection: sa.Connection, plan: AnalysisPlan) -> People:
    end = round(plan.stopped_at.timestamp() * MILLION) if plan.stopped_at else _FOR_EVER
    numbering = _Numbering(connection)
    exposures = _read_exposures(connection, plan, numbering)
    # To the second, since a shop's server may give no finer time.
    is_early = exposures[2] < int(plan.started_at.timestamp()) * MILLION
    too_early = len(np.unique(exposures[0, is_early]))
    who, variant, time, *counts = exposures[:, ~is_early]
    strays = len(np.unique(who[variant < 0]))

    usable = np.flatnonzero((variant >= 0) & (time < end))
    by_time = usable[np.lexsort((variant[usable], time[usable]))]
    enrolled, places = np.unique(who[by_time], return_index=True)
    own_variant, since = variant[by_time[places]], time[by_time[places]]
    person_of = np.full(numbering.count + 1, -1)  # the last is for those with no number
    person_of[enrolled] = np.arange(len(enrolled))

    person, kept = person_of[who], (person_of[who] >= 0) & (variant >= 0)
    in_several = len(np.unique(person[kept][variant[kept] != own_variant[person[kept]]]))
    # A page that stays open past the stop still shows its variant.
    seen = _deeds(OF_LISTS, person, np.minimum(time, end), counts, kept)

    first = int(since.min(initial=end))
    who, time, *amounts = _read_lines(connection, plan, numbering, first, end)
    person = person_of[who.astype(np.int64)]
    kept = time >= np.append(since, _FOR_EVER)[person]
    bought = _deeds(OF_LINES, person, time.astype(np.int64), amounts, kept)
    return People(
        own_variant,
        since // DAY,
        (seen, bought),
        in_several,
        strays,
        other_lines=int((person < 0).sum()),
        too_early=too_early,
        set_aside=sum(exclusions.totals(connection, plan.name).values()),
        simulated=bool((person_of[_simulated(connection, plan, numbering)] >= 0).any()),
    )


class _Numbering:
    """All the ids that logins have joined are one person, even two users of one browser.

    They were drawn into a variant as one, so to count them as two would overstate the evidence.
    """

    def __init__(self, connection: sa.Connection) -> None:
        self._parents: dict[bytes, bytes] = {}
        self._numbers: dict[bytes, int] = {}
        for links in _parts(connection, sa.select(event_links.c.visitor, event_links.c.user)):
            for visitor, user in links:
                if (one := self._root(visitor)) != (other := self._root(user)):
                    self._parents[one] = other

    @property
    def count(self) -> int:
        return len(self._numbers)

    def give(self, actor: bytes) -> int:
        return self._numbers.setdefault(self._root(actor), len(self._numbers))

    def find(self, actor: bytes) -> int:
        return self._numbers.get(self._root(actor), -1)

    def _root(self, actor: bytes) -> bytes:
        parents = self._parents
        while (parent := parents.get(actor)) is not None:
            parents[actor] = actor = parents.get(parent, parent)  # which keeps the chains short
        return actor


def _read_exposures(
    connection: sa.Connection, plan: AnalysisPlan, numbering: _Numbering
) -> Numbers:
    variants = {name.encode(): number for number, name in enumerate(plan.weights)}
    columns = event_exposures.c["actor", "variant", "first_time", *OF_LISTS]
    query = sa.select(*columns).where(event_exposures.c.experiment == plan.name.encode())
    parts = [np.empty((len(columns), 0), np.int64)]
    for rows in _parts(connection, query):
        actors, names, *numbers = zip(*rows, strict=True)
        own = list(map(numbering.give, actors)), [variants.get(name, -1) for name in names]
        parts.append(np.array([*own, *numbers], np.int64))
    return np.hstack(parts)


def _simulated(connection: sa.Connection, plan: AnalysisPlan, numbering: _Numbering) -> list[int]:
    """The numbers of made-up shoppers. Their keys adjoin, so a real shop reads no row."""
    actor, first = event_exposures.c.actor, VISITOR + SIMULATED.encode()
    query = sa.select(actor).where(
        actor.between(first, first + b"\xff"), event_exposures.c.experiment == plan.name.encode()
    )
    return list(map(numbering.find, connection.scalars(query)))


def _read_lines(
    connection: sa.Connection, plan: AnalysisPlan, numbering: _Numbering, first: int, end: int
) -> Values:
    """A number, a time, and then OF_LINES."""
    columns, name = event_lines.c, plan.name.encode()
    query = sa.select(*columns["actor", "time", "paid", "revenue", "place"])
    query = query.where(columns.line < CART)
    parts = [np.empty((0, 2 + len(OF_LINES)))]
    for rows in _parts(connection, query.where(columns.time >= first, columns.time < end)):
        lines = []
        for actor, time, paid, millionths, place in rows:
            revenue = int(millionths) / MILLION
            credited = bool(place) and place.split(b"\0")[_EXPERIMENT] == name
            own = (1, paid, revenue) if credited else (0, 0, 0)
            lines.append((numbering.find(actor), time, *own, 1, revenue))
        parts.append(np.array(lines, np.float64))
    return np.vstack(parts).T


def _deeds(
    names: Sequence[str],
    person: Numbers,
    time: Numbers,
    figures: Sequence[NDArray[Any]],
    kept: NDArray[np.bool_],
) -> Deeds:
    values = (figure[kept].astype(np.float64) for figure in figures)
    return Deeds(person[kept], time[kept] // DAY, dict(zip(names, values, strict=True)))


def _parts(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[Sequence[Any]]:
    found = connection.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE})
    return found.partitions(_ROWS_AT_ONCE)
