"""`tinyrec loads`."""

from collections.abc import Callable
from functools import partial

import click

from tinyrec.catalog import undo as catalog_undo
from tinyrec.rules import list_loads
from tinyrec.rules.stored_rules import keeping_copy
from tinyrec.sales import recording
from tinyrec.storage.database import load_log
from tinyrec.storage.database.load_log import Load
from tinyrec.storage.database.polled_document import DiskCopy
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.items import update_copy
from tinyrec_app.cli.output import ProgressDisplay, note, print_json, table
from tinyrec_app.cli.values import json_option

_SALES_PARTS_AT_ONCE = 24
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
        found = load_log.read_loads(database, limit=limit)
    if as_json:
        print_json({"loads": found})
    elif found:
        click.echo(table(["id", "UTC", "of", "state", "changes", "files"], list(map(_row, found))))
    else:
        note(f"{database.place} has no loads.")


def _row(load: Load) -> list[str | int]:
    files = " ".join(load.files[:_FILES_SHOWN]) + " ..." * (len(load.files) > _FILES_SHOWN)
    return [str(load.id), f"{load.time:%F %R}", _subject(load), load.state, load.summary, files]


def _subject(load: Load) -> str:
    return f"list {load.list}{load.slot and ' in '}{load.slot}" if load.list else load.kind


@click.command()
@click.argument("load_id", type=click.IntRange(1, 2**31 - 1), metavar="ID")
@database_option
@json_option
def undo(load_id: int, database_url: str, as_json: bool) -> None:
    """Take back what one load changed. Running servers follow within seconds.

    What a later load has changed again stays as it is. If the undo is cut short, run it again.
    """
    with open_database(database_url) as database, ProgressDisplay() as progress:
        since = load_log.read_loads(database, since=load_id)
        if not since or since[-1].id != load_id:
            raise click.ClickException(
                f"{database.place} has no load {load_id}; see `tinyrec loads list`"
            )
        *later, load = since
        alike = [o for o in later if _subject(o) == _subject(load) and o.state != "undone"]
        _check_can_undo(load, alike)

        def begin(parts: int) -> Callable[[int], None]:
            progress.begin("Undoing", parts)
            return progress.advance

        at_once = _SALES_PARTS_AT_ONCE if load.kind == "sales" else None
        run = partial(load_log.undo, database, load, _revert_of(load), at_once, begin)
        if load.kind == "list":
            with keeping_copy(database, DiskCopy(database.url)):
                undone, left = run()
        else:
            undone, left = run()
        if load.kind in load_log.OF_CATALOG:
            update_copy(database, progress)
    if as_json:
        print_json({"load": load.id, "undone": undone, "left": left, "database": database.place})
    else:
        what = ", ".join(filter(None, [_subject(load), load.summary]))
        click.echo(f"Load {load.id} ({what}) is undone, in {database.place}.")
    if left:
        note(f"Changes that have been changed again since, and stay as they are: {left:,}.")
    if alike and undone:
        ids = ", ".join(str(other.id) for other in alike[:10][::-1])
        note(f"If the files of a later load ({ids}) said the same, load those again to restore it.")


def _check_can_undo(load: Load, later: list[Load]) -> None:
    if load.state == "undone":
        raise click.ClickException(f"load {load.id} is undone already")
    if load.state == "purged":
        age = "a week" if load.kind == "feed" else "--retain"
        raise click.ClickException(f"load {load.id} is older than {age}, and cannot be undone")
    if load.kind == "list" and later:
        raise click.ClickException(
            f"load {later[0].id} has replaced the list {load.list} since, so load {load.id} "
            f"no longer decides what is hidden. Undo load {later[0].id} first"
        )


def _revert_of(load: Load) -> load_log.Revert:
    reverts: dict[str, load_log.Revert] = {
        "sales": recording.revert,
        **dict.fromkeys(load_log.OF_CATALOG, catalog_undo.revert),
        "list": partial(list_loads.revert, load),
    }
    return reverts[load.kind]


@click.group(commands=[show_loads, undo])
def loads() -> None:
    """See what has been loaded, and take a load back."""
