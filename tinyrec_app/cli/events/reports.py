"""`tinyrec events report` and `tinyrec events status`."""

import sys

import click

from tinyrec.events import reports
from tinyrec.events.figures import FIGURES
from tinyrec.events.log.addresses import open_log
from tinyrec.events.state import reading_if_any
from tinyrec.events.status import Pipeline
from tinyrec.events.status import status as status_of
from tinyrec.readers.report import count_line, example_line
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option, kafka_option
from tinyrec_app.cli.output import note, print_json, printable, table
from tinyrec_app.cli.settings import all_of
from tinyrec_app.cli.values import json_option, timezone_option
from tinyrec_app.cli.waiting_events import warn_of_unseen_kafka

range_options = all_of(
    click.option(
        "--from", "first", metavar="TIME", default="", help="The first moment, such as a date."
    ),
    click.option(
        "--to", "end", metavar="TIME", default="", help="The first moment that is left out."
    ),
)


@click.command()
@database_option
@click.option(
    "--by",
    metavar="NAME,...",
    default="",
    help="minute, hour or day, and any of channel, platform, slot, strategy, experiment, variant.",
)
@range_options
@timezone_option("The zone of hours, days, and times that name none.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe in a spreadsheet.")
@json_option
def report(
    database_url: str, by: str, first: str, end: str, timezone: str, as_csv: bool, as_json: bool
) -> None:
    """Print the figures, as `GET /api/v1/reports` gives them."""
    question = reports.ReportQuery.parse(by, first, end, timezone)
    with open_database(database_url) as database, reading_if_any(database) as connection:
        rows = reports.report(connection, question)
        if connection is None:
            note(f"Note: {database} holds no events. Check --database.")
    if as_csv:
        sys.stdout.buffer.write(reports.as_csv(question.by, rows))
    elif as_json:
        click.echo(reports.encode({"rows": rows}))
    else:
        header = [*question.by, *FIGURES]
        click.echo(
            table(header, [list(map(_cell, row.values())) for row in rows], len(question.by))
        )


def _cell(value: object) -> str | int:
    if isinstance(value, str | int):
        return value
    return "-" if value is None else f"{value:.2%}" if isinstance(value, float) else f"{value:,.2f}"


@click.command()
@database_option
@kafka_option
@json_option
def status(database_url: str, kafka: str | None, as_json: bool) -> None:
    """Say how far behind the workers are, and what was set aside."""
    with open_database(database_url) as database:
        found = status_of(database, open_log(database, kafka))
        warn_of_unseen_kafka(database, kafka)
    if as_json:
        print_json(found)
    else:
        click.echo("\n".join(_lines(found)))
    if found.trouble:
        raise click.ClickException(found.trouble)


def _lines(found: Pipeline) -> list[str]:
    last = found.counted_at and f", the last at {found.counted_at:%F %T} UTC"
    return [
        *([] if found.waiting is None else [count_line(found.waiting, "waiting in the log")]),
        count_line(found.counted, f"counted{last or ''}"),
        count_line(found.repeated, "ignored, as seen before"),
        count_line(found.set_aside, "set aside, as unreadable"),
        *(
            example_line(printable(f"{one.origin}: {one.reason}: {one.begins}"))
            for one in found.latest_set_aside
        ),
        *(count_line(one.events, f"from pages: {one.meaning}") for one in found.from_pages),
    ]
