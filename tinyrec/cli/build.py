"""`tinyrec build`."""

import time
from datetime import date
from pathlib import Path

import click

from tinyrec.cli import values
from tinyrec.cli.output import ProgressDisplay, note, print_json
from tinyrec.cli.settings import option
from tinyrec.cli.values import Parsed, json_option, store_option

_HELP = """Build recommendations from click logs, and make them live.

A PATH is a file, a folder or a glob of JSON Lines, CSV, TSV or Parquet, plain, .gz or .bz2.
A build replaces the one before; one that fails changes nothing.

Two items gain one degree for each user who clicked both on one day, less than --window apart.

\b
Examples:
  tinyrec build logs/2021-09-30/ --timezone Asia/Singapore
  tinyrec build events.csv.gz --columns user=1,item=2,event=4,time=5
"""


@click.command(help=_HELP)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@store_option
@option(
    "--columns",
    type=Parsed("ROLE=NAME,...", values.columns),
    help="Map user, item, time, shop, event or visitor (who stands in for an anonymous user) to a "
    "column's name or its position from 1. Usual names need no mapping.",
)
@option(
    "--click",
    "click_events",
    type=Parsed("VALUE,...", values.words),
    default="2,click,view,pv",
    help="The events that are clicks. With no event column, every row is one.",
)
@option(
    "--anonymous",
    type=Parsed("VALUE,...", values.words),
    default=",NA,null",
    show_default="empty, NA, null",
    help="Users to leave out. Begin with a comma to keep the empty one in the list.",
)
@option(
    "--timezone",
    type=Parsed("ZONE", values.timezone),
    default="UTC",
    help="Where days begin, and the zone of dates that name none.",
)
@option(
    "--time-format",
    type=Parsed("FORMAT", values.time_format),
    help="For dates that are not ISO, as '%d/%m/%Y %H:%M'.",
)
@option("--encoding", type=Parsed("NAME", values.encoding), help="For text that is not UTF-8.")
@option(
    "--max-bad",
    type=Parsed("SHARE", values.share),
    default="5%",
    help="Fail if more of the records than this are bad.",
)
@option(
    "--window",
    type=click.IntRange(min=1),
    default=3600,
    metavar="SECONDS",
    help="Two clicks count together when strictly closer than this.",
)
@option(
    "--days",
    type=click.IntRange(min=1),
    metavar="N",
    help="Use only the input's last N calendar days.",
)
@option("--until", type=Parsed("DATE", values.day), help="The last of those days.")
@option(
    "--max-items-per-user",
    type=click.IntRange(0, 2**31),
    default=2000,
    metavar="N",
    help="A user with more distinct items in a day is a robot. 0 lifts the limit.",
)
@option(
    "--keep",
    type=Parsed("N|all", values.count_or_all),
    default="50",
    help="How many neighbours an item stores.",
)
@option(
    "--min-share",
    type=Parsed("SHARE", values.share),
    default="0",
    help="Do not go live with fewer clicks than this share of the live build's.",
)
@option(
    "--memory",
    type=Parsed("SIZE", values.memory),
    default="2GiB",
    help="The limit for all of the build's processes together.",
)
@option(
    "--spill-dir",
    type=click.Path(file_okay=False, path_type=Path),
    show_default="the store's folder",
    help="Where temporary files go.",
)
@option(
    "--runner",
    type=click.Choice(["local", "mrjob-local"]),
    default="local",
    help="mrjob-local runs the MapReduce job under mrjob's simulator: the same rows, slowly.",
)
@json_option
def build(
    paths: tuple[str, ...],
    store_url: str,
    columns: dict[str, str] | None,
    click_events: tuple[str, ...],
    anonymous: tuple[str, ...],
    timezone: str,
    time_format: str | None,
    encoding: str | None,
    max_bad: float,
    window: int,
    days: int | None,
    until: date | None,
    max_items_per_user: int,
    keep: int | None,
    min_share: float,
    memory: int,
    spill_dir: Path | None,
    runner: str,
    as_json: bool,
) -> None:
    if until and not days:
        raise click.UsageError("--until needs --days")
    started = time.monotonic()

    import msgspec

    from mapreduce.budget import Budget
    from mapreduce.clicks.job import ClickJob
    from mapreduce.clicks.rules import Rules
    from readers.clicks import LogFormat
    from stores.urls import open_store
    from tinyrec.building import Build
    from tinyrec.cli.summary import render

    log = LogFormat(
        click_events=click_events,
        anonymous_users=anonymous,
        columns=columns or {},
        timezone=timezone,
        time_format=time_format,
        encoding=encoding,
    )
    rules = Rules(
        window=window,
        timezone=timezone,
        max_items_per_user=max_items_per_user or None,
        keep=keep,
        days=days,
        until=until,
    )
    plan = Build(
        job=ClickJob(log, rules, max_bad),
        store=open_store(store_url),
        budget=Budget.within(memory),
        runner=runner,
        spill_dir=spill_dir,
        min_share=min_share,
    )
    with ProgressDisplay() as progress:
        generation, summary = plan.run(paths, progress, note)
    if as_json:
        print_json({"generation": generation, **msgspec.to_builtins(summary)})
    else:
        click.echo(f"{render(summary)}\n")
        click.echo(f"Generation {generation} is live, after {time.monotonic() - started:.1f} s.")
    for hint in summary.hints:
        note(f"Warning: {hint}")
