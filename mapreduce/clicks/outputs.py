"""The table of what a build makes. Both drivers read it, and so does the loader.

For each output, the first shuffle's reducers hand on blocks. The second shuffle then brings those
together by item, or all to one task, and there they become rows. A few go to every task.
"""

from collections.abc import Iterator
from itertools import chain, starmap

import numpy as np
import pyarrow as pa

from hbase_schema.histories import HISTORIES, PURCHASES
from hbase_schema.rows import ITEMS, SEPARATOR
from hbase_schema.strategies import BOUGHT_AFTER, LEARNED, ORDERED_WITH, POPULAR_ITEMS, TRANSITIONS
from mapreduce.arrays import BUCKETS
from mapreduce.budget import partitions
from mapreduce.clicks.job import RowSettings
from mapreduce.clicks.latest import (
    at_most,
    in_byte_order,
    join_latest,
    latest_of,
    with_room_for_purchases,
)
from mapreduce.clicks.neighbours import count_degrees, write_item_rows
from mapreduce.clicks.output_kinds import (
    ORDER_COUNTS,
    ItemOutput,
    LastOutput,
    Output,
    SharedOutput,
    Spilled,
    UserClicks,
    WholeOutput,
)
from mapreduce.clicks.popular import add_up_counts, count_table, visitors_in, write_popular_rows
from mapreduce.clicks.session_weights import TAIL_EVENTS, learn
from mapreduce.clicks.tally import ClickTally, Lessons
from mapreduce.clicks.transitions import count_transitions, windows_of, write_transition_rows
from mapreduce.orders import pairs as order_pairs
from mapreduce.orders.counts import add_up_orders, count_orders
from mapreduce.packed_rows import Sink
from mapreduce.products import catalog_in
from mapreduce.spill import rows_in
from tinyrec.ranking.lists import (
    BOUGHT_TOGETHER,
    BUY_AGAIN,
    DEGREE,
    FOR_YOU,
    POPULAR,
    SESSION,
    TRENDING,
    VIEWED_THEN_BOUGHT,
)
from tinyrec.ranking.sorting import Ints
from tinyrec.readers.progress import Progress

_ROWS_IN_A_BLOCK = 1 << 18
_LEARNED_STRATEGIES = FOR_YOU, BOUGHT_TOGETHER, BUY_AGAIN, TRENDING


def _degree_windows(users: UserClicks) -> pa.Table | None:
    return users.windows.as_table() if users.thinned else None


def _steps(users: UserClicks) -> pa.Table | None:
    if not users.trails:
        return None
    return windows_of(users.trails, users.rules.window_microseconds).as_table()


def _tail(users: UserClicks) -> pa.Table | None:
    return latest_of(trails, at_most(TAIL_EVENTS)) if (trails := users.timely_trails) else None


def _whole_tail(spilled: Spilled) -> pa.Table:
    return join_latest(spilled.blocks, at_most(TAIL_EVENTS))


def _learn_weights(spilled: Spilled, sink: Sink) -> ClickTally:
    return ClickTally(learned=learn(_whole_tail(spilled), spilled.rules.window_microseconds, sink))


def _order_windows(users: UserClicks) -> pa.Table | None:
    return order_pairs.order_windows(lines).as_table() if (lines := users.order_lines) else None


def _view_windows(users: UserClicks) -> pa.Table | None:
    windows = order_pairs.view_windows(users.trails) if users.trails else None
    return windows and windows.as_table()


def _sample(users: UserClicks) -> pa.Table | None:
    choose = with_room_for_purchases(users.rules.sample_events)
    return latest_of(trails, choose) if (trails := users.timely_trails) else None


def _whole_sample(spilled: Spilled) -> pa.Table:
    return join_latest(spilled.blocks, with_room_for_purchases(spilled.rules.sample_events))


def _learn_rankers(spilled: Spilled, sink: Sink, progress: Progress) -> ClickTally:
    from mapreduce.learning.learn import learn  # SciPy is slow to import
    from mapreduce.learning.sample import sample_of

    fees, rules, products = spilled.order_counts.fees, spilled.rules, catalog_in(spilled.folder)
    sample = sample_of(in_byte_order(_whole_sample(spilled)), fees, products, rules.sample_events)
    checks = learn(sample, fees, rules, sink, progress) if len(sample.ids) else []
    names = [fee.partition(SEPARATOR)[::2] for fee in fees]
    return ClickTally(lessons=Lessons(len(sample.events.time), checks, names, len(sample.new)))


def _visitors(users: UserClicks) -> pa.Table | None:
    return count_table(users.windows.items, visitors_in(users.windows)) if users.thinned else None


def _visitor_totals(spilled: Spilled) -> Iterator[tuple[pa.Array, Ints]]:
    """Items and their visitors, added up for a range of shops at a time."""
    weights, size = np.zeros(BUCKETS, np.int64), 0
    for block in spilled.blocks:
        weights += np.bincount(block["bucket"].to_numpy(), minlength=BUCKETS)
        size += block.nbytes
    for part in partitions(weights, size // spilled.block_bytes + 1):
        yield add_up_counts(rows_in(spilled.files, range(BUCKETS)[part]))


def _combined_visitors(spilled: Spilled) -> Iterator[pa.Table]:
    return chain.from_iterable(map(_in_slices, starmap(count_table, _visitor_totals(spilled))))


def _in_slices(table: pa.Table) -> Iterator[pa.Table]:
    return (table.slice(n, _ROWS_IN_A_BLOCK) for n in range(0, len(table), _ROWS_IN_A_BLOCK))


# Those that use `windows` come last, so that it is not held while the others are made.
OUTPUTS: tuple[Output, ...] = (
    ItemOutput(
        name="steps",
        strategies=(SESSION,),
        table=TRANSITIONS,
        needs_trails=True,
        block=_steps,
        count=count_transitions,
        write=lambda pairs, _, sink: write_transition_rows(pairs, sink),
    ),
    WholeOutput(
        name="tail",
        strategies=(SESSION,),
        table=POPULAR_ITEMS,
        needs_trails=True,
        block=_tail,
        combine=lambda spilled: [_whole_tail(spilled)],
        write=_learn_weights,
    ),
    SharedOutput(
        name=ORDER_COUNTS,
        strategies=(*_LEARNED_STRATEGIES, VIEWED_THEN_BOUGHT),
        needs_trails=True,
        block=lambda users: count_orders(lines) if (lines := users.order_lines) else None,
        combine=lambda spilled: _in_slices(add_up_orders(spilled.blocks)),
    ),
    ItemOutput(
        name="baskets",
        strategies=(BOUGHT_TOGETHER,),
        table=ORDERED_WITH,
        needs_trails=True,
        block=_order_windows,
        count=count_degrees,
        write=lambda pairs, spilled, sink: order_pairs.write_rows(
            ORDERED_WITH, order_pairs.beyond_chance, pairs, spilled.order_counts, sink
        ),
    ),
    ItemOutput(
        name="views",
        strategies=(VIEWED_THEN_BOUGHT,),
        table=BOUGHT_AFTER,
        needs_trails=True,
        block=_view_windows,
        count=count_degrees,
        write=lambda pairs, spilled, sink: order_pairs.write_rows(
            BOUGHT_AFTER, order_pairs.damped_buyers, pairs, spilled.order_counts, sink
        ),
    ),
    LastOutput(
        name="sample",
        strategies=_LEARNED_STRATEGIES,
        table=LEARNED,
        needs_trails=True,
        block=_sample,
        combine=lambda spilled: _in_slices(_whole_sample(spilled)),
        write=_learn_rankers,
    ),
    ItemOutput(
        name="windows",
        strategies=(DEGREE,),
        table=ITEMS,
        block=_degree_windows,
        count=count_degrees,
        write=lambda pairs, spilled, sink: write_item_rows(pairs, spilled.rules.keep, sink),
    ),
    WholeOutput(
        name="visitors",
        strategies=(POPULAR,),
        table=POPULAR_ITEMS,
        block=_visitors,
        combine=_combined_visitors,
        write=lambda spilled, sink: write_popular_rows(_visitor_totals(spilled), sink),
    ),
)
BY_NAME = {output.name: output for output in OUTPUTS}
"""A task is told an output's name, since its functions cannot be sent to another process."""


def outputs_of(rules: RowSettings) -> list[Output]:
    return [output for output in OUTPUTS if not set(output.strategies).isdisjoint(rules.strategies)]


def needs_trails(rules: RowSettings) -> bool:
    return any(output.needs_trails for output in outputs_of(rules))


def needs_purchases(rules: RowSettings) -> bool:
    return FOR_YOU in rules.strategies or BUY_AGAIN in rules.strategies


def needs_products(rules: RowSettings) -> bool:
    return BY_NAME[ORDER_COUNTS] in outputs_of(rules)


def tables_of(rules: RowSettings) -> list[str]:
    """Those of the outputs, and those that the first shuffle's reducers write beside the users."""
    tables = [output.table for output in outputs_of(rules) if output.table]
    tables += [HISTORIES] * needs_trails(rules) + [PURCHASES] * needs_purchases(rules)
    return list(dict.fromkeys(tables))
