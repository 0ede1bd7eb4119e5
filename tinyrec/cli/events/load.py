"""`tinyrec events load`."""

import time
from typing import TYPE_CHECKING, Any

import click

from tinyrec.cli import reading
from tinyrec.cli.events.options import event_options, event_reader
from tinyrec.cli.output import ProgressDisplay, note, print_json
from tinyrec.cli.state import database_option, kafka_option, open_database
from tinyrec.cli.values import json_option

if TYPE_CHECKING:
    from analytics.loading import Loaded
    from readers.events import Event

_HELP = """Count the events in files. One that was seen before is not counted again.

A PATH is a file, a folder or a glob of JSON Lines, a JSON array, CSV, TSV or Parquet, plain, .gz or
.bz2. In a file with a `click` column, each row is an impression, and also a click where that is 1.
With --kafka, the events go to the topic, for the workers to count.

Nothing takes a load back: try a new kind of file with --dry-run first.

\b
Examples:
  tinyrec events load events.jsonl
  tinyrec events load shown.csv --set slot=home --set strategy=popular
  tinyrec events load orders.csv --set type=order --columns order=invoice
"""


@click.command(help=_HELP)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@database_option
@kafka_option
@event_options
@reading.encoding_option
@click.option("--dry-run", is_flag=True, help="Say how many are new, and store nothing.")
@json_option
def load(
    paths: tuple[str, ...],
    database_url: str,
    kafka: str | None,
    encoding: str | None,
    max_bad: float,
    dry_run: bool,
    as_json: bool,
    **how: Any,
) -> None:
    started = time.monotonic()

    from analytics.counting import Batch, DryRun
    from analytics.loading import load_events
    from analytics.log.addresses import open_log
    from analytics.records import records_of
    from database.versions import migrate
    from readers.event_files import EventFiles
    from readers.mappings import describe_mappings
    from tinyrec.event_work import counter_of

    files = EventFiles(paths, event_reader(**how), encoding)
    for mapping in describe_mappings(files.layouts, {}):
        note(mapping)
    with open_database(database_url) as database, ProgressDisplay() as progress:
        log, trial = open_log(database, kafka), DryRun(database)

        def store(events: "list[Event]") -> int | None:
            if dry_run:
                return trial.count(Batch(events))
            if kafka:
                log.append(records_of(events))
                return None
            migrate(database)
            return counter_of(database).count(Batch(events))

        loaded = load_events(files, max_bad, store, progress)
    if as_json:
        print_json(loaded)
    else:
        outcome = _outcome(loaded, dry_run)
        click.echo(f"{_render(loaded)}\n\n{outcome} It took {time.monotonic() - started:.1f} s.")
    if loaded.added is not None and loaded.added < loaded.events:
        note(
            "Note: an event with the id, type and items of one that was counted is a repeat. If "
            "those were other events, give an --id-prefix."
        )


def _render(loaded: "Loaded") -> str:
    from readers.report import count_line
    from tinyrec.cli.findings import finding_sections, in_sections

    lines = [
        count_line(loaded.records, "records"),
        count_line(loaded.events, f"events ({loaded.first:%F %R} to {loaded.last:%F %R} UTC)"),
        *(count_line(count, f"of them {name}s") for name, count in loaded.types.items() if count),
    ]
    return in_sections(lines, finding_sections(loaded.bad, loaded.doubts))


def _outcome(loaded: "Loaded", dry_run: bool) -> str:
    if loaded.added is None:
        return "They are in Kafka, for the workers to count."
    new = "A dry run, so nothing was stored. New" if dry_run else "Events added"
    return f"{new}: {loaded.added:,}. Known already: {loaded.events - loaded.added:,}."
