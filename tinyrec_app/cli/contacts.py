"""`tinyrec contacts`."""

import time
from pathlib import Path
from typing import Any

import click

from mapreduce.contacts.job import ContactJob
from mapreduce.contacts.summary import ContactSummary
from tinyrec.readers.report import count_line, describe
from tinyrec.readers.tweets import StreamFormat, read_hashtags
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli import values
from tinyrec_app.cli.file_options import encoding_option, max_bad_option, min_share_option
from tinyrec_app.cli.findings import finding_sections, in_sections
from tinyrec_app.cli.generations import generations_of, rollback_of
from tinyrec_app.cli.load import puts_option
from tinyrec_app.cli.output import ProgressDisplay, create_file, note, printable
from tinyrec_app.cli.runner_options import runner_from, runner_options
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.summaries import print_live
from tinyrec_app.cli.values import Parsed, json_option, store_option
from tinyrec_app.contact_build import ContactBuild
from tinyrec_app.datasets import CONTACT_DATA
from tinyrec_app.demo.tweets import generate_stream
from tinyrec_app.generation_loads import Load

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
    print_live(generation, store_url, summary, render, time.monotonic() - started, as_json)


def _listed_hashtags(path: str) -> tuple[str, ...]:
    hashtags, report = read_hashtags(path)
    note(f"Entries in {path}: {len(hashtags):,}")
    if report.doubts:
        note("\n".join(["Warning: some will match nothing.", *describe(report.doubts)]))
    return tuple(hashtags)


@click.command()
@click.argument("path", type=click.Path(dir_okay=False, allow_dash=True))
@option("--tweets", type=click.IntRange(min=1), default=20_000, help="Each takes about 4 kB.")
@option("--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same file.")
def generate(path: str, tweets: int, seed: int) -> None:
    """Write a made-up Twitter stream, with the notices and the damage of a real one.

    PATH is a new file, compressed if it ends in .gz or .bz2, or - for standard output.
    """
    with create_file(path) as file, ProgressDisplay() as progress:
        progress.begin("Making up tweets", tweets)
        for count, text in generate_stream(tweets, seed):
            file.write(text.encode())
            progress.advance(count)


def render(summary: ContactSummary) -> str:
    lines = [
        count_line(summary.records, "records"),
        count_line(summary.tweets, "tweets"),
        count_line(summary.replies, "replies"),
        count_line(summary.retweets, "retweets"),
        count_line(summary.users, "users with a contact"),
        count_line(summary.pairs, "pairs"),
    ]
    if most := summary.most_contacts:
        lines.append(count_line(most.contacts, f"contacts of user {most.user_id}, the most"))
    left_out = [count_line(count, reason) for reason, count in summary.left_out.items()]
    most_used = [count_line(uses, printable(f"#{tag}")) for tag, uses in summary.most_used.items()]
    sections = {
        "Left out": [*left_out, *describe(summary.unreadable)],
        **finding_sections(summary.bad, summary.doubts),
        "Most used of --exclude-top": most_used,
    }
    return in_sections(lines, sections)


@click.group(commands=[build, generate, generations_of(CONTACT_DATA), rollback_of(CONTACT_DATA)])
def contacts() -> None:
    """Build contact recommendations from tweets, for `serve` to give at /q2."""
