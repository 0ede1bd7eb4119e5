"""`tinyrec slots`."""

from itertools import filterfalse
from operator import attrgetter
from typing import Any

import click
from msgspec.structs import replace

from mixer.sources import STRATEGIES
from protos.constants import MAX_DEGREE
from tinyrec.ranking.lists import LIST_LENGTH, PERIODS
from tinyrec.rules.kinds import Slot, SlotOptions
from tinyrec.rules.rulebook import Rulebook
from tinyrec.rules.starter_slots import STARTER_SLOTS
from tinyrec.rules.stored_rules import read_rulebook
from tinyrec_app.built_strategies import stored_strategies
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.output import note, print_json, table
from tinyrec_app.cli.rules import edit, print_change
from tinyrec_app.cli.values import TEXT, json_option


@click.group()
def slots() -> None:
    """Name the places on a site that show recommendations. A page then asks for `slot=NAME`."""


@slots.command()
@database_option
@json_option
def init(database_url: str, as_json: bool) -> None:
    """Make the slots home, product, cart and category. One that exists stays as it is."""

    def add_missing(rulebook: Rulebook) -> list[str]:
        missing = [slot for slot in STARTER_SLOTS if slot.name not in rulebook.slots]
        for slot in missing:
            rulebook.set_slot(slot)
        return [slot.name for slot in missing]

    made, rulebook = edit(database_url, add_missing)
    found = [rulebook.slots[slot.name] for slot in STARTER_SLOTS]
    if as_json:
        print_json({"slots": found, "made": made})
        return
    click.echo(_table(found))
    if kept := [slot.name for slot in found if slot.name not in made]:
        note(f"Left as they were: {', '.join(kept)}.")


@slots.command("set")
@click.argument("name", type=TEXT)
@click.option("--strategy", type=click.Choice(STRATEGIES), help="At first, degree.")
@click.option("--limit", type=click.IntRange(1, LIST_LENGTH), metavar="N", help="At first, 10.")
@click.option("--min-degree", type=click.IntRange(1, MAX_DEGREE), metavar="N", help="At first, 1.")
@click.option("--period", type=click.Choice(PERIODS), help="For bestsellers. At first, day.")
@click.option("--fill/--no-fill", default=None, help="Top up a short list. At first, off.")
@click.option(
    "--repeats/--no-repeats",
    default=None,
    help="Let for_you list what a person has seen or bought. At first, off.",
)
@click.option("--details/--no-details", default=None, help="Add titles and so on. At first, on.")
@click.option("--off/--on", default=None, help="A slot that is off shows nothing.")
@click.option("--filter", type=TEXT, help="Such as 'price < 5'. An empty one removes it.")
@click.option(
    "--boost",
    type=TEXT,
    multiple=True,
    metavar="FACTOR:FILTER",
    help="Repeatable. They replace the slot's, and an empty one leaves none.",
)
@click.option("--cap", type=TEXT, multiple=True, metavar="N:FIELD", help="Likewise, as 2:brand.")
@database_option
@json_option
def set_slot(name: str, database_url: str, as_json: bool, **options: Any) -> None:
    """Make a slot, or change the options that are given. `tinyrec rules --slot` adds its rules."""
    given = {option: value for option, value in options.items() if value not in (None, ())}
    given |= {many: tuple(filter(None, given[many])) for many in given.keys() & {"boost", "cap"}}
    stored_strategies("", database_url).check(SlotOptions(**given), "the slot")
    _, rulebook = edit(
        database_url, lambda book: book.set_slot(replace(book.slots.get(name, Slot(name)), **given))
    )
    if as_json:
        print_json(rulebook.slots[name])
    else:
        click.echo(_table([rulebook.slots[name]]))


@slots.command("list")
@database_option
@json_option
def list_slots(database_url: str, as_json: bool) -> None:
    """Show the slots and their options."""
    with open_database(database_url) as database:
        found = list(read_rulebook(database).slots.values())
    if as_json:
        print_json({"slots": found})
    elif found:
        click.echo(_table(found))
    else:
        note("No slots. `tinyrec slots set NAME` makes one.")


@slots.command()
@click.argument("name", type=TEXT)
@database_option
@json_option
def remove(name: str, database_url: str, as_json: bool) -> None:
    """Remove a slot and its rules. Pages that still ask for it get 404."""
    change, _ = edit(database_url, lambda rulebook: rulebook.remove_slot(name))
    print_change(change, as_json, "It had no rules.")
    note(f"The slot {name} is gone.")


def _table(found: list[Slot]) -> str:
    unused = (
        name
        for name in ("filter", "boost", "cap", "repeats")
        if not any(map(attrgetter(name), found))
    )
    names = list(filterfalse(set(unused).__contains__, found[0].__struct_fields__))
    return table(names, [[option_cell(getattr(slot, name)) for name in names] for slot in found])


def option_cell(value: Any) -> str | int:
    if isinstance(value, tuple):
        return "; ".join(value)
    return str(value).lower() if isinstance(value, bool) else value
