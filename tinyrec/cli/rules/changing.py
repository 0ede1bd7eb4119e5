"""What the commands that change rules share."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import click

from database.urls import is_absent
from serving.errors import Code, ServiceError
from tinyrec.cli.output import note, print_json, printable
from tinyrec.cli.settings import all_of
from tinyrec.cli.state import database_option, open_database
from tinyrec.cli.values import TEXT, Parsed, json_option

if TYPE_CHECKING:
    from database.connections import Database
    from mixer.items import Item
    from mixer.rules.kinds import Rule
    from mixer.rules.rulebook import Change, Rulebook

_SHOWN = 20
_Outcome = TypeVar("_Outcome")


def _item(text: str) -> "Item":
    from mixer.items import Item

    try:
        return Item.parse(os.fsencode(text), "an item")
    except ServiceError as error:
        raise ValueError(str(error)) from None


ITEM = Parsed("SHOP:ITEM", _item)

# Not a setting: a variable left in the shell must not narrow a rule that was meant for everywhere.
rule_options = all_of(
    click.option("--slot", type=TEXT, default="", help="Only in this slot, and not everywhere."),
    database_option,
    json_option,
)


def edit(database_url: str, how: Callable[["Rulebook"], _Outcome]) -> tuple[_Outcome, "Rulebook"]:
    from mixer.copies import Copy
    from mixer.rules.stored import editing

    with open_database(database_url) as database:
        is_new = is_absent(database.url)  # as in the wrong folder, where a rule would do nothing
        with editing(database, Copy(database.url)) as rulebook:
            if is_new:
                note(f"Made a new database, {database}. Servers need the same --database.")
            return how(rulebook), rulebook


def add_rules(rules: Sequence["Rule"], database_url: str, as_json: bool) -> "Rulebook":
    from mixer.rules.checking import check_rule

    with open_database(database_url) as database:
        for rule in rules:
            check_rule(rule, partial(_is_category, database))
    change, rulebook = edit(database_url, lambda rulebook: rulebook.change(add=rules))
    print_change(change, as_json, "Nothing changed: that is in force already.")
    return rulebook


def remove_rules(rules: Sequence["Rule"], database_url: str, as_json: bool) -> "Rulebook":
    change, rulebook = edit(database_url, lambda rulebook: rulebook.change(remove=rules))
    print_change(change, as_json, "Nothing changed: `tinyrec rules list` has no such rule.")
    return rulebook


def print_change(change: "Change", as_json: bool, if_none: str) -> None:
    if as_json:
        print_json(change)
    elif change.added or change.removed:
        lines = in_lines("Removed: ", change.removed) + in_lines("Added: ", change.added)
        click.echo("\n".join(lines))
    else:
        note(if_none)


def in_lines(heading: str, rules: Sequence["Rule"]) -> list[str]:
    from mixer.rules.wording import in_words

    lines = [heading + printable(in_words(rule)) for rule in rules[:_SHOWN]]
    return lines + ([f"{heading}{len(rules) - _SHOWN:,} more"] if len(rules) > _SHOWN else [])


def _is_category(database: "Database", name: str) -> bool:
    from database.versions import stored_version
    from sales_rank.catalog import read_catalog

    if stored_version(database):
        with database.reading() as connection:
            categories = read_catalog(connection).categories
        if categories.labels:
            return not name or categories.find(name) is not None
    raise ServiceError(Code.NOT_BUILT, "there is no catalog. Run `tinyrec sales catalog`")
