"""The whole of the learning: train on links that lack the held-out requests, then link all."""

from collections.abc import Sequence
from itertools import chain

import pyarrow as pa
from scipy.sparse import csr_array

from hbase_schema.learned import PAGE_BYTES, page_key
from hbase_schema.rows import row_key
from hbase_schema.strategies import LEARNED
from mapreduce.arrays import offsets_of
from mapreduce.clicks.job import RowSettings
from mapreduce.clicks.tally import RankerCheck
from mapreduce.learning.best_sellers import BestSellers
from mapreduce.learning.facts import facts_of, vectors_of
from mapreduce.learning.held_out import HeldOut
from mapreduce.learning.links import Links, text_links
from mapreduce.learning.sample import Events, Sample
from mapreduce.learning.training import Trainer, untrained
from mapreduce.learning.trending import trending_rows
from mapreduce.packed_rows import Sink, opaque_rows
from tinyrec.ranking.lists import TRENDING
from tinyrec.ranking.model import Goal, Model
from tinyrec.ranking.ranker import Ranker
from tinyrec.ranking.sorting import Ints, number_pairs
from tinyrec.readers.progress import Progress

_MOST_REQUESTS, _EVENTS_FOR_A_REQUEST = 24_000, 80
_FEWEST_REQUESTS = 400
_MOST_DENSE, _EVENTS_FOR_A_DENSE_ITEM = 3000, 200
_LEAST_REPEATS = 0.01


def learn(
    sample: Sample, fees: list[str], rules: RowSettings, sink: Sink, progress: Progress
) -> list[RankerCheck]:
    """Write the table `LEARNED`, and say which ranker serves each list."""
    ids, events = sample.ids.to_pylist(), sample.events
    if TRENDING in rules.strategies:
        _write(sorted(trending_rows(events, ids).items()), sink)
    if not (goals := [goal for goal in Goal if goal.strategy in rules.strategies]):
        return []
    progress.begin("Comparing texts", 1)
    text, words = text_links(sample.texts), vectors_of(sample.texts, "words")
    needed = _with_data(goals, events)
    trained = _train(needed, events, text, words, rules, progress)
    kept = {goal: trained.get(goal) or untrained(goal) for goal in goals}
    rankers = {goal: ranker for goal, (ranker, _) in kept.items()}
    for goal in Goal.ANY_ITEM, Goal.WITH_CART:
        if goal in goals and goal not in needed:
            rankers[goal] = rankers[Goal.NEW_ITEM]

    progress.begin("Linking items", len(ids))
    links, names = Links(events, text, _most_dense(rules)), iter(ids)
    for rows in links.rows():
        _write([(row_key(name), row) for row, name in zip(rows, names, strict=False) if row], sink)
        progress.advance(len(rows))
    items = facts_of(events.once_a_day(), links, words)
    model = Model(ids, items, sample.new, sample.have_arrived, fees, rankers).packed()
    starts = range(0, len(model), PAGE_BYTES)
    _write([(page_key(n), model[at : at + PAGE_BYTES]) for n, at in enumerate(starts)], sink)
    return [kept[goal][1] for goal in needed]


def _with_data(goals: Sequence[Goal], events: Events) -> list[Goal]:
    """Those that need a ranker of their own. Repeats do not, if hardly anybody has any."""
    idle = set() if events.is_purchase.any() else {Goal.WITH_CART, Goal.CART, Goal.NEXT_ORDER}
    if len(number_pairs(events.user, events.item)[1]) > (1 - _LEAST_REPEATS) * len(events.user):
        idle.add(Goal.ANY_ITEM)
    return [goal for goal in goals if goal not in idle]


def _train(
    goals: Sequence[Goal],
    events: Events,
    text: csr_array,
    words: Ints,
    rules: RowSettings,
    progress: Progress,
) -> dict[Goal, tuple[Ranker, RankerCheck]]:
    held_out = HeldOut(events, min(_MOST_REQUESTS, rules.sample_events // _EVENTS_FOR_A_REQUEST))
    known = events.take(held_out.is_known)
    makers = {Goal.CART: held_out.carts, Goal.WITH_CART: held_out.carts_of_people}
    asked = [([goal], makers[goal]()) for goal in goals if goal in makers]
    if of_steps := [goal for goal in goals if goal not in makers]:
        asked.append((of_steps, held_out.requests()))
    asked = [(own, requests) for own, requests in asked if len(requests) >= _FEWEST_REQUESTS]
    if not (asked and len(known.time)):
        return {}
    progress.begin("Learning to rank", sum(len(requests) for _, requests in asked))
    links = Links(known, text, _most_dense(rules))
    items = facts_of(known.once_a_day(), links, words)
    rows = list(chain.from_iterable(links.rows()))
    del links
    sellers = BestSellers(known, len(words))
    trainer = Trainer(items, sellers, lambda numbers: [rows[n] for n in numbers], progress.advance)
    return {goal: kept for some in asked for goal, kept in trainer.train(*some).items()}


def _most_dense(rules: RowSettings) -> int:
    return min(_MOST_DENSE, rules.sample_events // _EVENTS_FOR_A_DENSE_ITEM)


def _write(rows: list[tuple[bytes, bytes]], sink: Sink) -> None:
    if rows:
        keys, values = (pa.array(column, pa.binary()) for column in zip(*rows, strict=True))
        for batch in opaque_rows(LEARNED, keys, values.buffers()[2], offsets_of(values)):
            sink(batch)
