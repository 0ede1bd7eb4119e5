"""`tinyrec recommend`."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

import click

from mixer.source import counted
from tinyrec.ranking.lists import LIST_LENGTH
from tinyrec.rules.kinds import check_name
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option, now_option, read_now
from tinyrec_app.cli.file_options import (
    columns_option,
    encoding_option,
    given_files,
    max_bad_option,
    where_option,
)
from tinyrec_app.cli.findings import finding_sections, in_sections, records_left_out
from tinyrec_app.cli.output import ProgressDisplay, create_file, note, print_json
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import TEXT, Parsed, json_option, store_option
from tinyrec_app.mailing.customers import ROLES, Customers, known_ids
from tinyrec_app.mailing.lists import Summary, write_lists
from tinyrec_app.mailing.mailing import Mailing
from tinyrec_app.mailing.rows import Layout

_JSON_ENDINGS = {".jsonl", ".ndjson", ".json"}
_OTHER_ENDINGS = {".xlsx", ".xls", ".ods", ".parquet", ".xml", ".tsv", ".zip"}


def _site(text: str) -> str:
    if (parts := urlsplit(text)).scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be an address such as https://shop.example")
    return text


@click.command()
@click.option("--slot", required=True, type=TEXT, metavar="NAME", help="Whose lists to write.")
@click.option(
    "--users",
    required=True,
    metavar="all|FILE",
    help="Every known customer, or those of a file with a column of ids or e-mail addresses.",
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    default="-",
    metavar="FILE",
    help="A new file: JSON Lines if it ends in .jsonl, and else CSV. Add .gz to compress it. "
    "By default, standard output.",
)
@click.option("--wide", is_flag=True, help="A row for each customer, as a mail merge wants it.")
@click.option("--limit", type=click.IntRange(1, LIST_LENGTH), metavar="N", help="Or the slot's.")
@click.option("--explain", is_flag=True, help="Add each item's reason.")
@option(
    "--max-per-item",
    type=click.IntRange(min=1),
    metavar="N",
    help="Give an item to at most this many customers. The earlier ones get it.",
)
@click.option(
    "--mailing",
    type=TEXT,
    metavar="NAME",
    help="Mark the links, so that reports credit later orders to this name.",
)
@option("--site", type=Parsed("URL", _site), help="Your shop's address, for relative links.")
@columns_option(ROLES, "user")
@where_option
@encoding_option
@max_bad_option
@store_option
@database_option
@now_option
@json_option
def recommend(
    slot: str,
    users: str,
    output: str,
    wide: bool,
    limit: int | None,
    explain: bool,
    max_per_item: int | None,
    mailing: str | None,
    site: str | None,
    store_url: str,
    database_url: str,
    now: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Write a slot's list for every customer, as a server would answer it. It needs no server.

    With --json, standard output has JSON Lines, or the summary if there is an --output.
    """
    if mailing is not None:
        check_name(mailing, "mailing")
    if output != "-" and Path(output).exists():
        raise click.UsageError(f"{output} exists. Remove it, or give another --output")
    if other := _OTHER_ENDINGS.intersection(Path(output.lower()).suffixes):
        raise click.UsageError(f"it cannot write {other.pop()}. End --output in .csv or .jsonl")
    is_json = as_json if output == "-" else bool(_JSON_ENDINGS & {*Path(output.lower()).suffixes})
    layout = Layout(is_json, wide, explain, mailing or "", site or "")
    with open_database(database_url, is_frugal=True) as database:
        note("Reading the slot, the products and the customers ...")
        job = Mailing.of(
            slot, limit, layout, max_per_item or 0, database, store_url, read_now(now, "UTC")
        )
        with database.reading() as connection:
            customers = Customers(known_ids(connection, job.snapshot))
    with closing(customers):
        findings = [] if users == "all" else _keep_to_file(customers, users, reading)
        if not len(customers):
            raise click.ClickException("no customer is known. Load orders that name their buyers")
        with _whole_or_nothing(output) as file, ProgressDisplay() as progress:
            summary = write_lists(job, customers, file, progress)
    if as_json and output != "-":
        print_json(summary)
    else:
        note("\n".join([*_lines_of(summary, output), *findings]))


def _keep_to_file(customers: Customers, path: str, reading: dict[str, Any]) -> list[str]:
    """Return what there is to say of the file."""
    with given_files([path], **reading) as files:
        report = customers.keep_to(files)
    sections = {"Left out": records_left_out(report.left_out)}
    return in_sections([], sections | finding_sections(report.bad, report.doubts)).splitlines()


@contextmanager
def _whole_or_nothing(output: str) -> Iterator[IO[bytes]]:
    """Half a mailing must not pass for a whole one."""
    if output == "-":
        yield create_file(output)
        return
    path = Path(output)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        with create_file(str(draft)) as file:
            yield file
        draft.rename(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, output) from None
    finally:
        draft.unlink(missing_ok=True)


def _lines_of(summary: Summary, output: str) -> Iterator[str]:
    place = "" if output == "-" else f" to {output}"
    yield f"Wrote {counted(summary.items, 'item')} for {counted(summary.lists, 'customer')}{place}."
    counts = {
        "Customers with a short list": summary.short_lists,
        "Customers with no list, who have no row": summary.customers - summary.lists,
        "Ids with no order and no history, taken for strangers": summary.strangers,
    }
    yield from (f"{what}: {count:,}." for what, count in counts.items() if count)
