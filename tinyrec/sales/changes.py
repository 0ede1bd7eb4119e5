"""Work out what some lines change: which are new, which are known, and which say otherwise."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers.orders import Origin
from tinyrec.readers.sales import Traits
from tinyrec.readers.values import Mask
from tinyrec.sales.families import Family, Line, OnConflict
from tinyrec.sales.identity import (
    ABSENT,
    CANCELLED,
    FACT,
    UNKNOWN,
    Fact,
    Facts,
    as_array,
    as_column,
    words_of,
)
from tinyrec.sales.keys import StoredKeys
from tinyrec.sales.older_sales import OlderSales
from tinyrec.sales.order_lines import OrderLine, as_order_lines, have_details

SCHEMA = pa.schema(
    {
        "key": pa.binary(16),
        "before": pa.binary(FACT.itemsize),
        "after": pa.binary(FACT.itemsize),
        "shop": pa.string(),
        "item": pa.string(),
    }
)
_KEYS = np.dtype("V16")


class Conflict(NamedTuple):
    source: int
    line: int
    item: str
    stored: Fact
    given: Fact


@dataclass
class Changes:
    rows: pa.Table = field(default_factory=SCHEMA.empty_table)
    conflicts: list[Conflict] = field(default_factory=list)
    purged: int = 0
    """How many lines were taken for older sales whose detail is gone."""
    refunded: int = 0
    """How many of the new sales are returns that were made from a status."""
    described: list[OrderLine] = field(default_factory=list)
    """The order line of each sale, new or known, that has one."""
    taken_over: int = 0
    """How many of the new sales were stored already, under another origin."""
    taken_back: int = 0
    """How many sales of another origin were cancelled."""

    def counts(self) -> tuple[int, int, int]:
        """The sales that are added, cancelled and replaced."""
        was, is_now = (is_counted(as_array(self.rows[side])) for side in ("before", "after"))
        added, gone = int((is_now & ~was).sum()), int((was & ~is_now).sum())
        added, gone = added - self.refunded - self.taken_over, gone + self.refunded
        return max(added, 0), gone + self.taken_back, int((was & is_now).sum())


def is_counted(facts: Facts) -> Mask:
    counted: Mask = (facts["minute"] >= 0) & (facts["quantity"] != CANCELLED)
    return counted


def find_changes(
    lines: pa.Table,
    keys: StoredKeys | None,
    older: OlderSales,
    on_conflict: OnConflict,
    are_new: bool = False,
) -> Changes:
    """The lines are from `with_keys`. With `are_new`, their own keys are not looked up."""
    if not len(lines):
        return Changes()
    words, facts = words_of(lines), as_array(lines["fact"])
    own_keys, traits = as_array(lines["key"], _KEYS), lines["traits"].to_numpy()
    starts = np.append(True, words[1:, 0] != words[:-1, 0])
    family_of = np.cumsum(starts) - 1
    first, is_usable = _first_with_each_key(lines, family_of), lines["usable"].to_numpy()
    is_first = is_usable & (first == np.arange(len(lines)))

    stored = keys.facts_of(own_keys, facts) if keys and not are_new else _all(ABSENT, len(lines))
    was_recognised, is_purged = _recognise_older(lines, stored, is_first, older, on_conflict)
    is_absent = stored["minute"] == ABSENT.minute
    is_new_return = is_first & is_absent & (facts["quantity"] < 0)
    is_in_doubt = is_usable & (
        (traits & Traits.CANCELLED > 0)
        | (facts != facts[first])
        | (is_first & ~is_absent & (stored != facts))
    )
    # A new return may be a stored one with another time, which only its family can show.
    looked_up = np.unique(family_of[is_in_doubt | is_new_return])
    halves = words[starts, 0][looked_up].view("V8").tolist()
    families = defaultdict[bytes, dict[bytes, Fact]](dict)
    for key, fact in (keys.of_families(halves) if keys else {}).items():
        families[key[:8]][key] = fact
    sources = lines["source"].to_numpy()
    is_spread = np.isin(looked_up, family_of[sources != sources[starts][family_of]])
    has_kin = np.array([half in families for half in halves], bool)
    to_settle = np.isin(
        family_of, np.append(looked_up[has_kin | is_spread], family_of[is_in_doubt])
    )

    plain = lines.select(["key", "fact", "shop", "item"]).filter(is_first & is_absent & ~to_settle)
    columns = [plain["key"], as_column(_all(ABSENT, len(plain))), *plain.columns[1:]]
    for row in np.flatnonzero(was_recognised & to_settle).tolist():
        families[own_keys[row].tobytes()[:8]][own_keys[row].tobytes()] = Fact(*stored[row].item())
    changes = _settle(lines.filter(to_settle), families, on_conflict)
    changes.rows = pa.concat_tables([pa.table(columns, SCHEMA), changes.rows])
    changes.purged = int(is_purged.sum())
    changes.described += as_order_lines(
        lines.filter(pc.and_(is_first & ~to_settle, have_details(lines)))
    )
    return changes


def _all(fact: Fact, count: int) -> Facts:
    return np.repeat(np.array([fact], FACT), count)


def _first_with_each_key(lines: pa.Table, family_of: np.ndarray) -> np.ndarray:
    """For each row, the first usable one that has its key, as where files overlap."""
    first = np.arange(len(lines))
    rows = np.flatnonzero((np.bincount(family_of)[family_of] > 1) & lines["usable"].to_numpy())
    keys = as_array(lines["key"], _KEYS)[rows]
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    first[rows] = rows[firsts[which]]
    return first


def _recognise_older(
    lines: pa.Table, stored: Facts, is_first: Mask, older: OlderSales, on_conflict: OnConflict
) -> tuple[Mask, Mask]:
    """Fill in `stored` for the older sales. Say which those are, and which were only presumed."""
    facts, is_renamed = as_array(lines["fact"]), lines["traits"].to_numpy() & Traits.RENAMED > 0
    has_key = stored["minute"] == UNKNOWN.minute
    may_be = (stored["minute"] == ABSENT.minute) & is_renamed & (facts["minute"] < older.until)
    wanted, recognised = is_first & (has_key | may_be), np.zeros(len(lines), bool)
    if not wanted.any():
        return recognised, recognised
    # A column of quantities that was not known by its name made every line one unit.
    as_one_unit = facts.copy()
    as_one_unit["quantity"] = 1
    for said, among in ((facts, wanted), (as_one_unit, wanted & (facts["quantity"] > 1))):
        rows = np.flatnonzero(among & ~recognised)
        rows = rows[older.take(lines.take(rows), said[rows])]
        stored[rows], recognised[rows] = said[rows], True
    is_purged = wanted & ~recognised & (facts["minute"] < older.purged_until)
    is_purged &= has_key | (on_conflict is not OnConflict.ADD)
    stored[is_purged] = facts[is_purged]
    return recognised | is_purged, is_purged & ~has_key


def _settle(
    lines: pa.Table, families: dict[bytes, dict[bytes, Fact]], on_conflict: OnConflict
) -> Changes:
    rows, facts = lines.to_pylist(), map(Fact._make, as_array(lines["fact"]).tolist())
    each = [
        Line(row["key"], fact, row["traits"], row["usable"], number)
        for number, (row, fact) in enumerate(zip(rows, facts, strict=True))
    ]
    changed, conflicts, refunded, sources = [], [], 0, []
    for half, members in groupby(each, key=lambda line: line.key[:8]):
        family, stored, is_cancelled, given = None, families.get(half, {}), False, list[Line]()
        for _, of_source in groupby(members, key=lambda line: rows[line.row]["source"]):
            some = list(of_source)
            one = rows[some[0].row]
            family = family or Family(half + one["family"].to_bytes(8), stored, on_conflict)
            family.settle(some)
            given += (line for line in some if line.is_usable)
            is_cancelled |= any(line.traits & Traits.CANCELLED for line in some)
        assert family
        refunded += family.refunded
        # An event's time seldom equals a file's. Any other line in conflict may be another's sale.
        refused = {n.row for n, _ in family.conflicts if rows[n.row]["origin"] < Origin.EVENT}
        sources += _lines_of_keys(family.facts, [n for n in given if n.row not in refused])
        for key in sorted({*stored, *family.facts}):
            before, after = stored.get(key, ABSENT), family.facts.get(key, ABSENT)
            if before != after:
                changed.append((key, before, after, one["shop"], one["item"]))
        conflicts += [
            Conflict(rows[line.row]["source"], rows[line.row]["line"], one["item"], was, line.fact)
            for line, was in family.conflicts
            if not (is_cancelled and was.quantity == CANCELLED)  # as these very files say
        ]
    described = _described(lines, sources)
    if not changed:
        return Changes(conflicts=conflicts, described=described)
    keys, befores, afters, *ids = map(list, zip(*changed, strict=True))
    sides = (as_column(np.array(side, FACT)) for side in (befores, afters))
    return Changes(
        pa.table([keys, *sides, *ids], SCHEMA), conflicts, refunded=refunded, described=described
    )


def _lines_of_keys(facts: dict[bytes, Fact], given: list[Line]) -> list[tuple[bytes, Fact, int]]:
    """For each key of a family, the row that tells of it. Lines that share an id share a buyer."""
    unused, found = defaultdict[tuple[int, int], list[Line]](list), []
    for line in reversed(given):
        unused[line.fact.minute, line.fact.mark].append(line)
    for key, fact in facts.items():
        if alike := unused[fact.minute, fact.mark]:
            same = (n for n in reversed(range(len(alike))) if alike[n].fact == fact)
            found.append((key, fact, alike.pop(next(same, -1)).row))
        elif given and not given[0].traits & Traits.BY_CONTENT and fact != UNKNOWN:
            found.append((key, fact, given[0].row))
    return found


def _described(lines: pa.Table, sources: list[tuple[bytes, Fact, int]]) -> list[OrderLine]:
    if not sources:
        return []
    keys, facts, rows = zip(*sources, strict=True)
    lines = lines.take(list(rows)).drop_columns(["key", "fact"])
    lines = lines.append_column("key", pa.array(keys))
    lines = lines.append_column("fact", as_column(np.array(list(facts), FACT)))
    return as_order_lines(lines.filter(have_details(lines)))


def in_sequence(steps: list[pa.Table]) -> pa.Table:
    """The rows of several `Changes` as those of one, with no key twice."""
    if len(steps := [rows for rows in steps if len(rows)]) < 2:
        return steps[0] if steps else SCHEMA.empty_table()
    by_key: dict[bytes, dict[str, object]] = {}
    for row in (row for rows in steps for row in rows.to_pylist()):
        by_key.setdefault(row["key"], row)["after"] = row["after"]
    return pa.Table.from_pylist([r for r in by_key.values() if r["before"] != r["after"]], SCHEMA)
