"""A log in memory, as a table of user, shop, item, time, event and is_click."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from msgspec.structs import replace

from hbase_schema.rows import NO_SHOP
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.reading import Reading
from mapreduce.clicks.summary import why_unread
from mapreduce.inputs import find_layouts, share_out
from readers.clicks import LogFormat, read_clicks
from readers.errors import InputError
from readers.progress import Progress
from readers.report import PieceReport, merge_reports
from readers.times import SECOND


class Log(NamedTuple):
    events: pa.Table
    """In the order of the files."""
    reading: Reading


def read_log(patterns: Sequence[str], job: ClickJob, progress: Progress, stage: str) -> Log:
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
    return Log(pa.concat_tables(tables).combine_chunks(), Reading.of(whole, layouts))


def write_log(events: pa.Table, job: ClickJob, path: Path) -> ClickJob:
    """Return the job that builds from the file."""
    table = events.select(["user", "shop", "item", *(["event"] if job.log.event_weights else [])])
    seconds = pa.array(events["time"].to_numpy() / SECOND)
    pyarrow.parquet.write_table(table.append_column("time", seconds), path, row_group_size=1 << 18)
    return replace(job, log=replace(job.log, columns={}, time_format=None, encoding=None))


def clicks_in(events: pa.Table) -> pa.Table:
    return events.filter(events["is_click"])


def _in_full(clicks: pa.Table, log: LogFormat) -> pa.Table:
    event = clicks["event"].to_numpy() if log.event_weights else np.zeros(len(clicks), int)
    has_shops = "shop" in clicks.column_names
    return pa.table(
        {
            "user": clicks["user"],
            "shop": clicks["shop"] if has_shops else pa.repeat(NO_SHOP, len(clicks)),
            "item": clicks["item"],
            "time": clicks["time"],
            "event": pa.array(log.events).take(event),
            "is_click": log.are_clicks[event],
        }
    )
