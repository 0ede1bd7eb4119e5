"""The job's three stages. A driver only moves their output to where it is needed next.

    map_clicks:    pieces of the log  ->  clicks, shuffled by user
    reduce_users:  some users' clicks ->  users and histories; blocks for the second shuffle
    reduce_items:  some items' windows -> the rows of one of `outputs.py`'s item outputs

Each takes `block_bytes`, the most input it holds at once, and works in a few times that.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from hbase_schema.histories import Kind
from mapreduce.arrays import buckets_of, encode, histogram, in_groups
from mapreduce.clicks.history_rows import history_rows, purchase_rows
from mapreduce.clicks.job import ClickJob, RowSettings, date_of
from mapreduce.clicks.last_day import DailyClicks, are_strays
from mapreduce.clicks.output_kinds import ItemOutput, Spilled, UserClicks
from mapreduce.clicks.outputs import needs_purchases, needs_trails, outputs_of
from mapreduce.clicks.pairs import add_up, count_pairs
from mapreduce.clicks.purchases import with_purchases_settled
from mapreduce.clicks.tally import ClickTally, Robot, total
from mapreduce.clicks.timeline import Timeline, click_table, thin
from mapreduce.clicks.transitions import thin_long_days, trails_of
from mapreduce.clicks.user_rows import user_rows
from mapreduce.clicks.windows import Windows
from mapreduce.packed_rows import Sink
from tinyrec.ranking.sorting import changes, order_by
from tinyrec.readers.clicks import read_clicks
from tinyrec.readers.pieces import Piece
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import Advance
from tinyrec.readers.times import QUARTER_HOUR

HandOn = Callable[[str, pa.Table], None]
"""Takes a block for the second shuffle, with the name of its output."""


def map_clicks(
    pieces: Iterable[Piece],
    job: ClickJob,
    block_bytes: int,
    reports: list[PieceReport],
    advance: Advance,
) -> Iterator[pa.Table]:
    """Yield blocks of clicks, sorted by a `bucket` column. Each piece adds to `reports`."""

    def tables() -> Iterator[pa.Table]:
        for piece in pieces:
            reports.append(PieceReport(path=piece.path, start=piece.start))
            for clicks in read_clicks(piece, job.log, reports[-1], advance):
                if len(clicks):
                    yield click_table(clicks, job.log)

    for group in in_groups(tables(), block_bytes):
        clicks = pa.concat_tables(group).combine_chunks()
        group.clear()
        user, users = encode(clicks["user"])
        bucket = buckets_of(users)[user]
        yield clicks.append_column("bucket", pa.array(bucket)).take(order_by(bucket))


def gather_users(blocks: Iterable[pa.Table], rules: RowSettings, block_bytes: int) -> pa.Table:
    """Join some users' clicks. Thinning as they come keeps one endless user from filling memory."""
    held: list[pa.Table] = []
    size, limit = 0, block_bytes
    for block in blocks:
        held.append(block.drop_columns("bucket"))
        size += held[-1].nbytes
        if size > limit:
            held = [thin_long_days(Timeline.of(pa.concat_tables(held)), rules)]
            size = held[0].nbytes
            limit = max(block_bytes, 2 * size)
    return pa.concat_tables(held) if held else pa.table({})


def reduce_users(
    clicks: pa.Table, rules: RowSettings, whole_log: DailyClicks, sink: Sink, hand_on: HandOn
) -> ClickTally:
    """`clicks` holds every click of its users."""
    tally, last_day = ClickTally(), whole_log.last_day(rules)
    if not len(clicks):
        return tally
    day, count = clicks["day"].to_numpy(), clicks["count"].to_numpy()
    if rules.until is None and (strays := are_strays(day, last_day)).any():
        tally.strays_by_day = histogram(day[strays], count[strays])
    if (days := rules.days_kept(last_day)) is not None:
        wanted = (day >= days.start) & (day < days.stop)
        tally.clicks_on_other_days = int(count[~wanted].sum())
        clicks = clicks.filter(wanted)
    if not len(clicks):
        return tally

    if not (timeline := with_purchases_settled(Timeline.of(clicks), whole_log, last_day)):
        return tally
    is_purchase, trails = timeline.kinds == Kind.PURCHASE, None
    tally.purchases = int(is_purchase.sum())
    tally.purchases_as_clicks = int(timeline.count[is_purchase].sum())
    thinned = thin(timeline.clicks(), rules.window_microseconds, rules.max_items_per_user)
    if needs_trails(rules):
        trails = trails_of(timeline, thinned)
    timeline = thinned.timeline
    if thinned.robot.any():
        tally = total([tally, _tally_robots(timeline.take(thinned.robot))])
        timeline = timeline.take(~thinned.robot)

    if timeline:
        for batch in user_rows(timeline):
            sink(batch)
        tally.users = int(changes(timeline.user).sum())
        tally.clicks_by_day = histogram(timeline.day, timeline.count)
        tally.clicks_by_quarter_hour = histogram(timeline.time // QUARTER_HOUR, timeline.count)
    if trails:
        tally.weighted_events = int((trails.count == 0).sum())
        purchases = purchase_rows(trails) if needs_purchases(rules) else ()
        for batch in chain(history_rows(trails), purchases):
            sink(batch)
    users = UserClicks(timeline, trails, rules, last_day)
    for output in outputs_of(rules):
        if (block := output.block(users)) is not None:
            hand_on(output.name, block)
        del block  # or it would be held while the next is made
    return tally


def reduce_items(
    output: ItemOutput,
    blocks: Iterable[Windows],
    spilled: Spilled,
    block_bytes: int,
    sink: Sink,
    advance: Callable[[int], None],
) -> ClickTally:
    """`blocks` hold every window of their items. `advance` hears of the pairs counted."""
    groups = in_groups(blocks, block_bytes)
    opening = list(islice(groups, 2))
    parts = (
        part
        for group in chain(opening, groups)
        for part in count_pairs(_join(group), output.count, advance)
    )
    # With more than one group, no item's count is final until the last has been seen.
    finished = parts if len(opening) < 2 else [add_up(parts)]
    return output.write(finished, spilled, sink) or ClickTally()


def _join(group: list[Windows]) -> Windows:
    joined = Windows.join(group)
    group.clear()
    return joined


def _tally_robots(timeline: Timeline) -> ClickTally:
    starts = np.flatnonzero(changes(timeline.user, timeline.day))
    users = timeline.users.take(timeline.user[starts]).to_pylist()
    days = map(date_of, timeline.day[starts].tolist())
    clicks = np.add.reduceat(timeline.count, starts).tolist()
    robots = list(map(Robot, users, days, clicks))
    return ClickTally(robot_days=len(robots), robot_clicks=sum(clicks), busiest_robots=robots)
