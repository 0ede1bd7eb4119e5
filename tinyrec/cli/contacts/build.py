"""`tinyrec contacts build`."""

import time
from pathlib import Path
from typing import Any

import click

from tinyrec.cli import values
from tinyrec.cli.load import puts_option
from tinyrec.cli.output import ProgressDisplay, note
from tinyrec.cli.reading import encoding_option, max_bad_option, min_share_option
from tinyrec.cli.running import runner_from, runner_options
from tinyrec.cli.settings import option
from tinyrec.cli.values import Parsed, json_option, store_option
from tinyrec.datasets import CONTACT_DATA

_HELP = """Build contact recommendations from tweets, and make them live.

A PATH is a file, a folder or a glob of Twitter API v1.1 tweets, one on each line, plain, .gz or
.bz2. A build replaces the contacts before it, and leaves the item recommendations alone.

\b
Examples:
  tinyrec contacts build tweets/ --exclude-hashtags popular.txt
  tinyrec contacts build hdfs:///tweets --runner hadoop --store hbase://gateway:9090
"""


@click.command(help=_HELP)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@store_option
@option(
    "--exclude-hashtags",
    type=click.Path(exists=True, dir_okay=False),
    help="Hashtags that add nothing to the hashtag score, one on each line, in UTF-8.",
)
@option(
    "--exclude-top",
    type=click.IntRange(0, 10_000),
    default=0,
    metavar="N",
    help="Exclude the input's N most used hashtags too.",
)
@option(
    "--languages",
    type=Parsed("CODE,...", values.languages),
    default="ar,en,fr,in,pt,es,tr,ja",
    help="The values of `lang` to keep. Older streams write Indonesian as id.",
)
@encoding_option
@max_bad_option
@min_share_option
@runner_options
@puts_option
@json_option
def build(
    paths: tuple[str, ...],
    store_url: str,
    exclude_hashtags: str | None,
    exclude_top: int,
    languages: tuple[str, ...],
    encoding: str | None,
    max_bad: float,
    min_share: float,
    spill_dir: Path | None,
    puts: bool,
    as_json: bool,
    **running: Any,
) -> None:
    started = time.monotonic()

    from mapreduce.contacts.job import ContactJob
    from readers.tweets import StreamFormat
    from stores.urls import open_store
    from tinyrec.cli.contacts.summary import render
    from tinyrec.cli.summary import print_live
    from tinyrec.contact_building import ContactBuild
    from tinyrec.loading import Load

    job = ContactJob(
        stream=StreamFormat(languages=languages, encoding=encoding),
        max_bad=max_bad,
        excluded=_listed_hashtags(exclude_hashtags) if exclude_hashtags else (),
        exclude_top=exclude_top,
    )
    runner = runner_from(**running)
    with ProgressDisplay() as progress:
        load = Load(
            store=open_store(store_url),
            progress=progress,
            note=note,
            dataset=CONTACT_DATA,
            min_share=min_share,
            puts=puts,
            jobconf=runner.hadoop.jobconf,
        )
        generation, summary = ContactBuild(job, runner, load, spill_dir).run(paths)
    print_live(generation, summary, render, time.monotonic() - started, as_json)


def _listed_hashtags(path: str) -> tuple[str, ...]:
    from readers.hashtags import read_hashtags
    from readers.report import describe

    hashtags, report = read_hashtags(path)
    note(f"Entries in {path}: {len(hashtags):,}")
    if report.doubts:
        note("\n".join(["Warning: some will match nothing.", *describe(report.doubts)]))
    return tuple(hashtags)
