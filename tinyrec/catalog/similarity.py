"""The items that are most like one item: by their text, sharpened by who clicked both.

The item's vector is moved towards those of its neighbours in the build, so behaviour also helps
to find products that nobody has clicked yet. A neighbour's own cosine is raised a little too.
"""

from collections.abc import Sequence

import numpy as np

from tinyrec.catalog.selection import Selection
from tinyrec.catalog.text_index import Query, Scores
from tinyrec.ranking.sorting import Ints

_NEIGHBOURS = 10
_PULL = 0.5
"""The most that all the neighbours weigh in the query, beside the item's own 1."""
_BONUS = 0.1
_DOUBT = 3
"""How many visitors' worth of evidence is held against the neighbours."""
_QUERY_TERMS = 64
_KEPT = 300
_LEAST_SCORE = 0.02


def most_similar(
    selection: Selection, neighbours: Sequence[int], degrees: Sequence[int], count: int
) -> tuple[Ints, Scores]:
    """Rows and scores, best first. The `neighbours` are rows, by descending degree."""
    catalog = selection.catalog
    evidence = {row: n for row, n in zip(neighbours, degrees, strict=True) if row}
    evidence.pop(selection.row, None)
    key = "similar", selection.row, hash(tuple(evidence.items()))
    rows, scores = catalog.until_text_change.get(key, lambda: _nearest(selection, evidence, False))
    kept = np.flatnonzero(selection.drawable(rows))[:count]
    if len(kept) == count or len(rows) < _KEPT:
        return rows[kept], scores[kept]
    deeper = key, selection.key
    rows, scores = catalog.until_change.get(deeper, lambda: _nearest(selection, evidence, True))
    return rows[:count], scores[:count]


def _nearest(selection: Selection, evidence: dict[int, int], within: bool) -> tuple[Ints, Scores]:
    """With `within`, only those that the selection passes."""
    catalog = selection.catalog
    query = _query(selection, evidence)
    rows, scores, is_exact = catalog.text.matches(query)
    if within:
        rows, scores = rows[passing := selection.drawable(rows)], scores[passing]
    bonus = np.ones(len(rows))
    if evidence and len(rows):
        known, degrees = np.array(list(evidence.items())).T
        at = rows.searchsorted(known).clip(max=len(rows) - 1)
        is_found = rows[at] == known
        bonus[at[is_found]] += (_BONUS * degrees / (degrees.max() + _DOUBT))[is_found]
    scores = np.where(rows == selection.row, 0, scores * bonus)
    best = _best(scores, _KEPT + 1)
    rows, scores = rows[best], scores[best]
    if not is_exact:
        scores = catalog.text.cosines(query, rows) * bonus[best]
    order = np.lexsort([catalog.columns["recency"][rows] & 0xFFFF_FFFF, -scores.round(6)])
    order = order[(scores[order] >= _LEAST_SCORE) & (rows[order] != selection.row)][:_KEPT]
    return rows[order].astype(np.int32), scores[order].astype(np.float32)


def _query(selection: Selection, evidence: dict[int, int]) -> Query:
    rows, degrees = list(evidence)[:_NEIGHBOURS], list(evidence.values())[:_NEIGHBOURS]
    shares = [_PULL * degree / (sum(degrees) + _DOUBT) for degree in degrees]
    return selection.catalog.text.query([selection.row, *rows], [1, *shares], _QUERY_TERMS)


def _best(scores: Scores, count: int) -> Ints:
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(scores, -count)[-count:]
