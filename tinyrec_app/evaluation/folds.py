"""A log in memory, cut into what is trained on and what is tested. No test click is in both."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from msgspec.structs import replace

from hbase_schema.rows import NO_SHOP
from mapreduce.arrays import encode
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.last_day import DailyClicks, are_strays
from mapreduce.clicks.summary import InputSummary, why_unread
from mapreduce.clicks.timeline import days_of
from mapreduce.inputs import find_layouts, share_out
from mapreduce.packed_rows import item_ids
from tinyrec.ranking.sorting import number_pairs, order_by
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


def read_log(patterns: Sequence[str], job: ClickJob, progress: Progress, stage: str) -> ClickLog:
    """By the rules of a build."""
    layouts = find_layouts(patterns, job.log)
    pieces = [piece for share in share_out(layouts, 1) for piece in share]
    progress.begin(stage, sum(piece.size for piece in pieces))
    tables, reports = [], []
    for piece in sorted(pieces, key=lambda piece: (piece.path, piece.start)):
        reports.append(report := PieceReport(path=piece.path, start=piece.start))
        for clicks in read_clicks(piece, job.log, report, progress.advance):
            tables.append(_in_full(clicks, job.log))
    whole = merge_reports(reports)
    whole.check_bad_share(job.max_bad)
    if not any(pc.any(table["is_click"]).as_py() for table in tables):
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


def _in_full(clicks: pa.Table, log: LogFormat) -> pa.Table:
    event = clicks["event"].to_numpy()
    has_shops = "shop" in clicks.column_names
    return pa.table(
        {
            "user": clicks["user"],
            "shop": clicks["shop"] if has_shops else pa.repeat(NO_SHOP, len(clicks)),
            "item": clicks["item"],
            "time": clicks["time"],
            "event": pa.array(log.events).take(event),
            "is_click": log.are_clicks[event],
            "is_refund": log.kinds[event] == REFUND,
        }
    )


class Fold(NamedTuple):
    train: pa.Table
    test: pa.Table


def by_time(events: pa.Table, train_share: float, count: int) -> Iterator[Fold]:
    """The clicks after that share are cut into even slices. Each trains on all that is earlier."""
    times, time = np.sort(clicks_in(events)["time"].to_numpy()), events["time"].to_numpy()
    places = np.linspace(train_share, 1, count + 1)[:-1] * len(times)
    cuts = times[np.rint(places).astype(int).clip(max=len(times) - 1)].tolist()
    if cuts[0] == times[0] or len(set(cuts)) < count:
        raise InputError(
            "the log has too few clicks, or too few different times, to be cut there; "
            "change --split or --folds, or give --train and --test"
        )
    for start, stop in pairwise([*cuts, time.max() + 1]):
        yield Fold(events.filter(time < start), events.filter((time >= start) & (time < stop)))


def given(train: pa.Table, test: pa.Table) -> tuple[Fold, list[str]]:
    """Also return warnings about what the two have in common."""
    kept = train.join(test.select(_SAME_EVENT), _SAME_EVENT, join_type="left anti")
    if not len(clicks_in(kept)):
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
    day = days_of(events["time"], job.rules.timezone)
    daily = DailyClicks.of(day, events["is_click"].to_numpy(), job.rules.timezone)
    strays = are_strays(day, daily.last_day(job.rules))
    return events.filter(~strays) if strays.any() else events


def without_robots(events: pa.Table, job: ClickJob) -> pa.Table:
    """Leave out the users' days that a build would."""
    if job.rules.max_items_per_user is None:
        return events
    day = days_of(events["time"], job.rules.timezone)
    user_day, _ = number_pairs(encode(events["user"])[0], day - day.min())
    item, _ = encode(item_ids(events["shop"], events["item"]))
    clicks = np.flatnonzero(events["is_click"].to_numpy())
    _, firsts = number_pairs(user_day[clicks], item[clicks])
    items = np.bincount(user_day[clicks[firsts]], minlength=user_day.max() + 1)
    return events.filter(items[user_day] <= job.rules.max_items_per_user)


def by_user(events: pa.Table, most_users: int | None) -> pa.Table:
    """Each user's events by time, ties as in the files."""
    if most_users is not None:
        events = events.filter(pc.is_in(events["user"], _sample(events, most_users)))
    return events.take(order_by(encode(events["user"])[0], events["time"].to_numpy()))


def _sample(events: pa.Table, count: int) -> pa.Array:
    """Users with a click to predict. Only clicks decide, so event weights change nobody."""
    clicks = pc.value_counts(clicks_in(events)["user"])
    users = clicks.field("values").filter(pc.greater(clicks.field("counts"), 1)).sort()
    return users.take(np.random.default_rng(0).permutation(len(users))[:count])
