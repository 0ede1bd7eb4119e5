"""`tinyrec loads`."""

import click

from tinyrec.storage.database.past_loads import Load, find_load, read_loads, why_not_undone
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.output import ProgressDisplay, note, print_json, table
from tinyrec_app.cli.values import json_option
from tinyrec_app.load_undo import undo_load

_FILES_SHOWN = 2


@click.command("list")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=50,
    show_default=True,
    metavar="N",
    help="How many to show.",
)
@database_option
@json_option
def show_loads(limit: int, database_url: str, as_json: bool) -> None:
    """Show the loads of sales, items, feeds, categories and hidden lists, newest first."""
    with open_database(database_url) as database:
        found = read_loads(database, limit=limit)
    if as_json:
        print_json({"loads": found})
    elif found:
        click.echo(table(["id", "UTC", "of", "state", "changes", "files"], list(map(_row, found))))
    else:
        note(f"{database.place} has no loads.")


def _row(load: Load) -> list[str | int]:
    files = " ".join(load.files[:_FILES_SHOWN]) + " ..." * (len(load.files) > _FILES_SHOWN)
    return [str(load.id), f"{load.time:%F %R}", load.subject, load.state, load.summary, files]


@click.command()
@click.argument("load_id", type=click.IntRange(1, 2**31 - 1), metavar="ID")
@database_option
@json_option
def undo(load_id: int, database_url: str, as_json: bool) -> None:
    """Take back what one load changed. Running servers follow within seconds.

    What a later load has changed again stays as it is. If the undo is cut short, run it again.
    """
    with open_database(database_url) as database, ProgressDisplay() as progress:
        if not (found := find_load(database, load_id)):
            raise click.ClickException(
                f"{database.place} has no load {load_id}; see `tinyrec loads list`"
            )
        load, alike = found
        if refusal := why_not_undone(load, alike, "--retain"):
            raise click.ClickException(refusal)
        undone, left = undo_load(database, load, progress)
    if as_json:
        print_json({"load": load.id, "undone": undone, "left": left, "database": database.place})
    else:
        what = ", ".join(filter(None, [load.subject, load.summary]))
        click.echo(f"Load {load.id} ({what}) is undone, in {database.place}.")
    if left:
        note(f"Changes that have been changed again since, and stay as they are: {left:,}.")
    if alike and undone:
        ids = ", ".join(str(other.id) for other in alike[:10][::-1])
        note(f"If the files of a later load ({ids}) said the same, load those again to restore it.")


@click.group(commands=[show_loads, undo])
def loads() -> None:
    """See what has been loaded, and take a load back."""
