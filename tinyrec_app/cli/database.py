"""`tinyrec database`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from tinyrec.storage.database import backup
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.output import ProgressDisplay, print_json, table
from tinyrec_app.cli.values import json_option

_file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@click.group()
def database() -> None:
    """Back up and restore the database of sales, rules and details, which no log can rebuild."""


@database.command("backup")
@_file_argument
@database_option
@json_option
def make_backup(file: Path, database_url: str, as_json: bool) -> None:
    """Copy the database, as it is at one moment, to a new FILE.

    Servers and loads can keep running. FILE is a SQLite database, whichever kind it came from.
    """
    with open_database(database_url) as source, ProgressDisplay() as progress:
        rows = backup.back_up(source, file, partial(_begin, progress))
    _print(rows, f"Backed up {source} to {file}.", as_json)


@database.command()
@_file_argument
@database_option
@json_option
def restore(file: Path, database_url: str, as_json: bool) -> None:
    """Copy a backup into a database that holds no data, of any kind."""
    with open_database(database_url, may_be_lost=True) as target, ProgressDisplay() as progress:
        rows = backup.restore(file, target, partial(_begin, progress))
    _print(rows, f"Restored {file} to {target}.", as_json)


@database.command()
@database_option
def start_afresh(database_url: str) -> None:
    """Go on without a database that was lost, and without its rules.

    It makes an empty database if there is none, and deletes nothing from one that is there. Mixers
    then drop the rules that they remember, so items that were hidden are shown again.
    """
    with open_database(database_url, may_be_lost=True) as target:
        backup.start_afresh(target)
    outcome = "Made an empty database" if target.was_made else "Deleted nothing from the database"
    click.echo(f"{outcome} {target}. Mixers go by its rules within seconds.")


def _begin(progress: ProgressDisplay, rows: int) -> Callable[[int], None]:
    progress.begin("Copying", rows)
    return progress.advance


def _print(rows: dict[str, int], outcome: str, as_json: bool) -> None:
    if as_json:
        print_json({"rows": rows})
    else:
        click.echo(f"{table(['table', 'rows'], list(rows.items()))}\n\n{outcome}")
