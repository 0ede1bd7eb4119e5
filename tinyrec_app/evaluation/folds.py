"""A log in memory, cut into what is trained on and what is tested. No test event is in both."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from msgspec.structs import replace

from hbase_schema.histories import Kind
from hbase_schema.rows import NO_SHOP
from mapreduce.arrays import buckets_of, encode, encode_in_order
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.last_day import DailyClicks, are_strays
from mapreduce.clicks.summary import InputSummary, why_unread
from mapreduce.clicks.timeline import days_of
from mapreduce.inputs import find_layouts, share_out
from mapreduce.packed_rows import item_ids
from tinyrec.ranking.sorting import Ints, Mask, left_in_runs, number_pairs, order_by
from tinyrec.readers.clicks import REFUND, LogFormat, read_clicks
from tinyrec.readers.errors import InputError
from tinyrec.readers.exports import PLAIN
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import PieceReport, merge_reports
from tinyrec.readers.times import SECOND

_SAME_EVENT = ["user", "shop", "item", "time"]


class ClickLog(NamedTuple):
    events: pa.Table
    """In the order of the files."""
    reading: InputSummary


def read_log(
    patterns: Sequence[str], prepared: Sequence[str], job: ClickJob, progress: Progress, stage: str
) -> ClickLog:
    """By the rules of a build."""
    layouts = find_layouts(patterns, job.log) | job.log.layouts_of(map(Path, prepared))
    pieces = [piece for share in share_out(layouts, 1) for piece in share]
    progress.begin(stage, sum(piece.size for piece in pieces))
    tables, reports = [], []
    for piece in sorted(pieces, key=lambda piece: (piece.path, piece.start)):
        reports.append(report := PieceReport(path=piece.path, start=piece.start))
        for clicks in read_clicks(piece, job.log, report, progress.advance):
            tables.append(_in_full(clicks, job.log))
    whole = merge_reports(reports)
    whole.check_bad_share(job.max_bad)
    if not any(len(counted_in(table)) for table in tables):
        raise InputError(f"{', '.join(patterns)}: no usable click: {why_unread(whole)}")
    return ClickLog(pa.concat_tables(tables).combine_chunks(), InputSummary.of(whole, layouts))


def write_log(events: pa.Table, job: ClickJob, path: Path) -> ClickJob:
    """Return the job that builds from the file."""
    table = events.select(["user", "shop", "item", "event"])
    seconds = pa.array(events["time"].to_numpy() / SECOND)
    pyarrow.parquet.write_table(table.append_column("time", seconds), path, row_group_size=1 << 18)
    return replace(
        job,
        log=replace(job.log, columns={}, format=PLAIN, where="", time_format=None, encoding=None),
    )


def clicks_in(events: pa.Table) -> pa.Table:
    return events.filter(events["is_click"])


def counted_in(events: pa.Table) -> pa.Table:
    """The clicks, or the purchases where there are none."""
    return clicks if len(clicks := clicks_in(events)) else events.filter(events["is_purchase"])


def _in_full(clicks: pa.Table, log: LogFormat) -> pa.Table:
    event = clicks["event"].to_numpy()
    has_shops = "shop" in clicks.column_names
    return pa.table(
        {
            "user": clicks["user"],
            "shop": clicks["shop"] if has_shops else pa.repeat(NO_SHOP, len(clicks)),
            "item": clicks["item"],
            "time": clicks["time"],
            "day": days_of(clicks["time"], log.timezone),
            "event": pa.array(log.events).take(event),
            "is_click": log.are_clicks[event],
            "is_purchase": log.kinds[event] == Kind.PURCHASE,
            "is_refund": log.kinds[event] == REFUND,
        }
    )


class Fold(NamedTuple):
    train: pa.Table
    test: pa.Table
    told: pa.Table | None = None
    """What requests tell of, though it is neither built nor predicted."""


def by_time(events: pa.Table, counted: pa.Table, train_share: float, count: int) -> Iterator[Fold]:
    """What comes after that share of the `counted` events is cut into even slices.

    Each trains on all that is earlier. There is none if too few of them have different times.
    """
    if not len(counted):
        return
    times, time = np.sort(counted["time"].to_numpy()), events["time"].to_numpy()
    places = np.linspace(train_share, 1, count + 1)[:-1] * len(times)
    cuts = times[np.rint(places).astype(int).clip(max=len(times) - 1)].tolist()
    if cuts[0] == times[0] or len(set(cuts)) < count:
        return
    for start, stop in pairwise([*cuts, time.max() + 1]):
        yield Fold(events.filter(time < start), events.filter((time >= start) & (time < stop)))


def last_clicks(events: pa.Table) -> Fold:
    """Leave one out, as papers do: each user's last click is tested, and their last two not built.

    A user with under three clicks is only trained on.
    """
    events = _by_user(events)
    user, is_click = encode(events["user"])[0], events["is_click"].to_numpy()
    clicks = np.flatnonzero(is_click)
    clicks = clicks[np.bincount(user[clicks])[user[clicks]] > 2]
    is_hidden, is_tested = (
        _from_each_users(clicks[left_in_runs(user[clicks]) == left], user) for left in (1, 0)
    )
    told = events.filter(is_hidden & ~is_tested)
    return Fold(events.filter(~is_hidden), events.filter(is_tested), told)


def last_orders(events: pa.Table) -> Fold:
    """Each buyer's last order is tested, if they have an earlier one."""
    events = _by_user(events)
    user, day = encode(events["user"])[0], events["day"].to_numpy()
    lines = np.flatnonzero(events["is_purchase"].to_numpy())
    orders = lines[number_pairs(user[lines], day[lines] - day.min())[1]]
    orders = orders[np.bincount(user[orders])[user[orders]] > 1]
    is_tested = _from_each_users(orders[left_in_runs(user[orders]) == 0], user)
    return Fold(events.filter(~is_tested), events.filter(is_tested))


def _from_each_users(rows: Ints, user: Ints) -> Mask:
    """Mark those rows, of which a user has at most one, and the user's later ones."""
    first = np.full(user.max() + 1, len(user))
    first[user[rows]] = rows
    marked: Mask = np.arange(len(user)) >= first[user]
    return marked


def given(train: pa.Table, test: pa.Table) -> tuple[Fold, list[str]]:
    """Also return warnings about what the two have in common."""
    kept = train.join(test.select(_SAME_EVENT), _SAME_EVENT, join_type="left anti")
    if not len(counted_in(kept)):
        raise InputError(
            "every click of --train is in --test too, so nothing is left to train on. "
            "To split one log by time, give it as PATH"
        )
    hints = []
    if shared := len(train) - len(kept):
        hints.append(f"{shared:,} events of --train are in --test too, and were not trained on.")
    if later := pc.sum(pc.greater(kept["time"], pc.min(test["time"]))).as_py():
        hints.append(
            f"{later:,} events of --train are later than the start of --test. "
            "A live build cannot see the future, so these scores may be too good."
        )
    trained, tested = (item_ids(log["shop"], log["item"]) for log in (kept, test))
    if not pc.any(pc.is_in(tested, trained)).as_py():
        hints.append("No item of --test is in --train. Check that both have the same columns.")
    return Fold(kept, test), hints


def without_strays(events: pa.Table, job: ClickJob) -> pa.Table:
    """Leave out the events that are dated in the future, or far after the rest."""
    day, counted = events["day"].to_numpy(), counted_in(events)["day"].to_numpy()
    daily = DailyClicks.of(counted, np.ones(len(counted), int), job.rules.timezone)
    strays = are_strays(day, daily.last_day(job.rules))
    return events.filter(~strays) if strays.any() else events


def without_robots(events: pa.Table, job: ClickJob) -> pa.Table:
    """Leave out the users' days that a build would."""
    if job.rules.max_items_per_user is None or not len(events):
        return events
    day = events["day"].to_numpy()
    user_day, _ = number_pairs(encode(events["user"])[0], day - day.min())
    item, _ = encode(item_ids(events["shop"], events["item"]))
    clicks = np.flatnonzero(events["is_click"].to_numpy())
    _, firsts = number_pairs(user_day[clicks], item[clicks])
    items = np.bincount(user_day[clicks[firsts]], minlength=user_day.max() + 1)
    return events.filter(items[user_day] <= job.rules.max_items_per_user)


def of_tested_users(fold: Fold, test: pa.Table) -> pa.Table:
    """All that the users of `test` did, without refunds, as `people_in` takes it."""
    parts = []
    for part in fold.train, fold.told or test[:0], test:
        own = part.filter(pc.and_not(pc.is_in(part["user"], test["user"]), part["is_refund"]))
        own = own.append_column("is_built", pa.repeat(part is fold.train, len(own)))
        parts.append(own.append_column("is_asked", pa.repeat(part is test, len(own))))
    events = pa.concat_tables(parts)
    return _by_user(events, ~events["is_built"].to_numpy())


def _by_user(events: pa.Table, *keys: Mask) -> pa.Table:
    """Users go by hash, so that the first few are a fair sample. Ties stay as in the files."""
    user, users = encode_in_order(events["user"])
    time, first = events["time"].to_numpy(), (key.astype(np.int8) for key in keys)
    return events.take(order_by(buckets_of(users)[user], user, *first, time))
