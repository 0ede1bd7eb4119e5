"""`tinyrec events load` and `follow`."""

import time
from contextlib import ExitStack, closing
from typing import Any

import click
import msgspec

from tinyrec.events.batches import DryRun, EventBatch, EventCounter
from tinyrec.events.file_loads import LoadedEvents, load_events
from tinyrec.events.first_settings import LogFollower
from tinyrec.events.log.addresses import KafkaAddress, open_log
from tinyrec.events.log_follower import logs_at
from tinyrec.events.records import records_of
from tinyrec.events.table_follower import EventTable, TableFollower
from tinyrec.readers.event_fields import (
    ROLES,
    SETTABLE,
    BadEventError,
    EventReader,
    meanings_of,
    role_named,
)
from tinyrec.readers.event_files import EventFiles
from tinyrec.readers.event_names import PRODUCT_VIEWS
from tinyrec.readers.events import Event
from tinyrec.readers.quantities import DECIMAL_MARKS, NumberReader
from tinyrec.readers.report import count_line
from tinyrec.readers.times import TimeReader
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import migrate
from tinyrec_app.cli import file_options, values
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import SQL_URL, database_option, kafka_option
from tinyrec_app.cli.findings import finding_sections, in_sections, records_left_out
from tinyrec_app.cli.follow_options import Pulls, pull_options
from tinyrec_app.cli.output import note, print_json
from tinyrec_app.cli.sales import id_prefix_option
from tinyrec_app.cli.settings import all_of, option
from tinyrec_app.cli.values import Parsed, json_option, timezone_option

Settings = tuple[dict[str, str], ...]

_LOAD_HELP = f"""Count the events in files. One that was seen before is not counted again.

{file_options.PATHS_HELP}
In a file with a `click` column, each row is an impression, and also a click where that is 1.
With --kafka, the events go to the topic, for the workers to count.

`loads undo` does not reach events, so try a new kind of file with --dry-run first.

\b
Examples:
  tinyrec events load events.jsonl
  tinyrec events load shown.csv --set slot=home --set strategy=popular
  tinyrec events load orders.csv --set type=order --columns order=invoice
"""

_FOLLOW_HELP = """Put new events in the log, from files of JSON Lines or a SQL table, until Ctrl-C.

A PATH is a file, a folder or a quoted glob. Its rotated copies are read too. A table is only read.
Either goes on from its checkpoint after any stop, and a worker counts each event once.

\b
Examples:
  tinyrec events follow /var/log/shop/events.jsonl
  tinyrec events follow --source sqlite:///shop.db --table order_lines --set type=order
"""


def _columns(text: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in values.words(text))
    spelled = ",".join((role_named(name) or name) + sign + rest for name, sign, rest in pairs)
    return values.columns(spelled, [role.name for role in ROLES])


def _settings(text: str) -> dict[str, str]:
    fixed = {}
    for pair in values.words(text):
        name, _, value = (part.strip() for part in pair.partition("="))
        if not value or (role := role_named(name)) not in SETTABLE:
            raise ValueError(f"{pair!r} is not FIELD=VALUE; the fields are {', '.join(SETTABLE)}")
        fixed[str(role)] = value
    any_event = {"time": "0", "type": "view", "item": "1", "order": "1", "amount": "1"}
    try:
        EventReader(fixed=fixed).read(any_event, lambda: "1")
    except BadEventError as error:
        raise ValueError(str(error)) from None
    return fixed


event_options = all_of(
    option(
        "--columns",
        type=Parsed("ROLE=NAME,...", _columns),
        help=file_options.columns_help(
            "id, time, type, user, visitor, platform, slot, strategy, experiment, variant, order, "
            "items, item, shop, quantity, amount or click"
        ),
    ),
    option(
        "--set",
        "settings",
        type=Parsed("FIELD=VALUE", _settings),
        multiple=True,
        help="Give every event this type, platform, slot, strategy, experiment, variant or shopid. "
        "Repeatable.",
    ),
    file_options.events_option("view", PRODUCT_VIEWS, "views of a product's page."),
    file_options.events_option("click", (), "clicks on a listed item."),
    file_options.cart_option("carts."),
    file_options.purchase_option("orders."),
    id_prefix_option,
    timezone_option(),
    file_options.time_format_option,
    file_options.decimal_mark_option,
    file_options.max_bad_option,
)


def event_reader(
    columns: dict[str, str] | None,
    settings: Settings,
    id_prefix: str,
    timezone: str,
    time_format: str | None,
    decimal_mark: str | None,
    **names: tuple[str, ...] | None,
) -> EventReader:
    """Once a user has said what their events mean, any others are left out, and are not bad."""
    fixed = {role: value for some in settings for role, value in some.items()}
    kinds = ("view", "click", "cart", "purchase")
    meanings = meanings_of(*(names[f"{kind}_events"] or () for kind in kinds))
    numbers = (
        NumberReader.with_decimal_mark(DECIMAL_MARKS[decimal_mark])
        if decimal_mark
        else NumberReader()
    )
    return EventReader(
        TimeReader(timezone, time_format),
        columns or {},
        fixed,
        id_prefix,
        meanings,
        leaves_unknown_out=meanings != meanings_of(),
        quantities=numbers,
        amounts=numbers,
    )


@click.command(help=_LOAD_HELP)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@database_option
@kafka_option
@event_options
@file_options.reading_options
@click.option("--dry-run", is_flag=True, help="Say how many are new, and store nothing.")
@json_option
def load(
    paths: tuple[str, ...],
    database_url: str,
    kafka: str | None,
    format: str,
    where: str | None,
    encoding: str | None,
    max_bad: float,
    dry_run: bool,
    as_json: bool,
    **how: Any,
) -> None:
    started = time.monotonic()

    reader = event_reader(**how)
    given = file_options.given_files(
        paths, max_bad, format=format, where=where, encoding=encoding, **how
    )
    with open_database(database_url) as database, given as named:
        files = EventFiles(named, reader)
        log, trial = open_log(database, kafka), DryRun(database)

        def store(events: list[Event]) -> int | None:
            if dry_run:
                return trial.count(EventBatch(events))
            if kafka:
                log.append(records_of(events))
                return None
            migrate(database)
            return EventCounter(database).count(EventBatch(events))

        loaded = load_events(files, store)
    place = _place(database, None if dry_run else kafka)
    if as_json:
        print_json({**msgspec.to_builtins(loaded), "database": place})
    else:
        outcome = _outcome(loaded, place, dry_run)
        click.echo(f"{_render(loaded)}\n\n{outcome} It took {time.monotonic() - started:.1f} s.")
    if loaded.added is not None and loaded.added < loaded.events:
        note(
            "Note: an event with the id, type and items of one that was counted is a repeat. If "
            "those were other events, give an --id-prefix."
        )


def _place(database: Database, kafka: str | None) -> str:
    return f"Kafka, at {KafkaAddress.parse(kafka)}" if kafka else database.place


def _render(loaded: LoadedEvents) -> str:
    lines = [
        count_line(loaded.records, "records"),
        count_line(loaded.events, f"events ({loaded.first:%F %R} to {loaded.last:%F %R} UTC)"),
        *(count_line(count, f"of them {name}s") for name, count in loaded.types.items() if count),
    ]
    left_out = {"Left out": records_left_out(loaded.left_out, loaded.other_events)}
    return in_sections(lines, left_out | finding_sections(loaded.bad, loaded.doubts))


def _outcome(loaded: LoadedEvents, place: str, dry_run: bool) -> str:
    if loaded.added is None:
        return f"They are in {place}, for the workers to count."
    counts = f"{loaded.added:,}. Known already: {loaded.events - loaded.added:,}."
    if dry_run:
        return f"A dry run, so nothing was stored. New: {counts} The database is {place}."
    return f"Events added: {counts} Stored in {place}."


@click.command(help=_FOLLOW_HELP)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@option(
    "--source",
    type=SQL_URL,
    help="The table's database, written as --database is. Put a password in TINYREC_SOURCE.",
)
@option("--table", metavar="NAME", help="Its table or view of events.")
@database_option
@kafka_option
@event_options
@pull_options
@json_option
def follow(
    paths: tuple[str, ...],
    source: str | None,
    table: str | None,
    database_url: str,
    kafka: str | None,
    cursor: str | None,
    lookback: int,
    since: str | None,
    interval: float,
    once: bool,
    max_bad: float,
    as_json: bool,
    **how: Any,
) -> None:
    reader = event_reader(**how)
    follower: LogFollower | TableFollower
    with ExitStack() as stack:
        log = open_log(database := stack.enter_context(open_database(database_url)), kafka)
        if paths:
            if (missing := [path for path in paths if not logs_at([path])]) and once:
                raise click.ClickException(f"{missing[0]}: no such file")
            for path in missing:
                note(f"Waiting for {path}, where there is no file yet.")
            follower = stack.enter_context(closing(LogFollower(paths, database, log, reader)))
            name = ", ".join(paths)
        elif source and table:
            shop = stack.enter_context(open_database(source))
            rows = EventTable(shop, table, reader, cursor, since)
            note("\n".join(rows.describe()))
            follower = TableFollower(rows, database, log, reader, lookback, max_bad)
            name = rows.name
        else:
            raise click.UsageError("Name the files to follow, or give --source and --table.")
        pulls = Pulls(follower.pull, "Events put in the log", then=lambda: None)
        pulls.catch_up(None if once else interval)
        if not once:
            pulls.repeat(name, interval)
    place = _place(database, kafka)
    if as_json:
        print_json({"appended": pulls.added})
    else:
        click.echo(
            f"Events put in the log, for a worker to count: {pulls.added:,}. The log is in {place}."
        )
