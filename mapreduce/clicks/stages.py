"""The job's three stages. A driver only moves their output to where it is needed next.

    map_clicks:    pieces of the log  ->  clicks, shuffled by user
    reduce_users:  some users' clicks ->  user rows; windows, shuffled by item
    reduce_items:  some items' windows -> item rows

Each takes `block_bytes`, the most input it holds at once, and works in a few times that.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.packing import RowPacker
from hbase_schema.rows import ITEMS, NO_SHOP, SEPARATOR, RowBatch
from mapreduce.arrays import (
    Ints,
    buckets_of,
    changes,
    encode,
    first_of_each_run,
    in_groups,
    order_by,
    run_bounds,
)
from mapreduce.clicks.degrees import Degrees, add_up, count_degrees
from mapreduce.clicks.rules import Rules, date_of
from mapreduce.clicks.tally import QUARTER_HOUR, Robot, Tally, total
from mapreduce.clicks.timeline import Timeline, click_table, thin
from mapreduce.clicks.top_clicks import user_rows
from mapreduce.clicks.windows import Windows
from readers.clicks import LogFormat, read_clicks
from readers.pieces import Piece
from readers.report import PieceReport
from readers.text import Advance

Sink = Callable[[RowBatch], None]


def map_clicks(
    pieces: Iterable[Piece],
    log: LogFormat,
    block_bytes: int,
    reports: list[PieceReport],
    advance: Advance,
) -> Iterator[pa.Table]:
    """Yield blocks of clicks, sorted by a `bucket` column. Each piece adds to `reports`."""

    def tables() -> Iterator[pa.Table]:
        for piece in pieces:
            reports.append(PieceReport(path=piece.path, start=piece.start))
            for clicks in read_clicks(piece, log, reports[-1], advance):
                if len(clicks):
                    yield click_table(clicks, log.timezone)

    for group in in_groups(tables(), block_bytes):
        clicks = pa.concat_tables(group).combine_chunks()
        group.clear()
        user, users = encode(clicks["user"])
        bucket = buckets_of(users)[user]
        yield clicks.append_column("bucket", pa.array(bucket)).take(order_by(bucket))


def gather_users(blocks: Iterable[pa.Table], rules: Rules, block_bytes: int) -> pa.Table:
    """Join some users' clicks. Thinning as they come keeps one endless user from filling memory."""
    held: list[pa.Table] = []
    size, limit = 0, block_bytes
    for block in blocks:
        held.append(block.drop_columns("bucket"))
        size += held[-1].nbytes
        if size > limit:
            timeline = Timeline.of(pa.concat_tables(held))
            thinned = thin(timeline, rules.window_microseconds, rules.max_items_per_user)
            held = [thinned.timeline.as_table()]
            size = held[0].nbytes
            limit = max(block_bytes, 2 * size)
    return pa.concat_tables(held) if held else pa.table({})


def reduce_users(
    clicks: pa.Table, rules: Rules, last_day: int, sink: Sink
) -> tuple[Windows | None, Tally]:
    """`clicks` holds every click of its users. `last_day` is the last of the whole input."""
    tally = Tally()
    if len(clicks) and (days := rules.days_kept(last_day)) is not None:
        day = clicks["day"].to_numpy()
        wanted = (day >= days.start) & (day < days.stop)
        tally.clicks_on_other_days = int(clicks["count"].to_numpy()[~wanted].sum())
        clicks = clicks.filter(wanted)
    if not len(clicks):
        return None, tally

    thinned = thin(Timeline.of(clicks), rules.window_microseconds, rules.max_items_per_user)
    timeline = thinned.timeline
    if thinned.robot.any():
        tally = total([tally, _tally_robots(timeline.take(thinned.robot))])
        timeline = timeline.take(~thinned.robot)
        if not len(timeline.user):
            return None, tally

    tally.users = int(changes(timeline.user).sum())
    tally.clicks_by_day = _histogram(timeline.day, timeline.count)
    tally.clicks_by_quarter_hour = _histogram(timeline.time // QUARTER_HOUR, timeline.count)
    for batch in user_rows(timeline):
        sink(batch)
    return Windows.of(timeline, rules.window_microseconds), tally


def reduce_items(blocks: Iterable[Windows], rules: Rules, block_bytes: int, sink: Sink) -> Tally:
    """`blocks` hold every window of their items."""
    groups = in_groups(blocks, block_bytes)
    opening = list(islice(groups, 2))
    parts = (part for group in chain(opening, groups) for part in count_degrees(_join(group)))
    # With more than one group, no item's count is final until the last has been seen.
    finished = parts if len(opening) < 2 else [add_up(parts)]

    tallies = []
    packer = None
    for degrees in finished:
        packer = packer or RowPacker(degrees.items)
        batch, tally = _item_rows(degrees, rules.keep, packer)
        sink(batch)
        tallies.append(tally)
    return total(tallies)


def _join(group: list[Windows]) -> Windows:
    joined = Windows.join(group)
    group.clear()
    return joined


def _item_rows(degrees: Degrees, keep: int | None, packer: RowPacker) -> tuple[RowBatch, Tally]:
    is_self = degrees.item == degrees.other
    clicked = degrees.items.take(degrees.item[is_self])
    is_neighbour = ~is_self
    item, other = degrees.item[is_neighbour], degrees.other[is_neighbour]
    degree = degrees.degree[is_neighbour]
    tally = Tally(
        items=len(clicked),
        has_shops=bool(pc.starts_with(clicked, NO_SHOP + SEPARATOR).false_count),
        neighbours_by_degree=_histogram(degree),
    )
    # The order is stable, so ties stay in the byte order of the other item's key.
    order = order_by(item, degree.max(initial=0) - degree)
    runs = run_bounds(item)
    top, bounds = first_of_each_run(runs, keep)
    kept = order[top]
    rows = packer.pack(degrees.items.take(item[runs[:-1]]), bounds, other[kept], degree[kept])
    return RowBatch(ITEMS, rows), tally


def _tally_robots(timeline: Timeline) -> Tally:
    starts = np.flatnonzero(changes(timeline.user, timeline.day))
    users = timeline.users.take(timeline.user[starts]).to_pylist()
    days = map(date_of, timeline.day[starts].tolist())
    clicks = np.add.reduceat(timeline.count, starts).tolist()
    robots = list(map(Robot, users, days, clicks))
    return Tally(robot_days=len(robots), robot_clicks=sum(clicks), busiest_robots=robots)


def _histogram(values: Ints, weights: Ints | None = None) -> dict[int, int]:
    lowest = int(values.min(initial=0 if not len(values) else values[0]))
    counts = np.bincount(values - lowest, weights).astype(np.int64)
    present = np.flatnonzero(counts)
    return dict(zip((present + lowest).tolist(), counts[present].tolist(), strict=True))
