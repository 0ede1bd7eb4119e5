"""`tinyrec rules`."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any, TypeVar

import click

from tinyrec.catalog import stored_catalog
from tinyrec.catalog.categories import Categories
from tinyrec.catalog.schema import NO_CATEGORIES
from tinyrec.ids import Item
from tinyrec.ranking.lists import LIST_LENGTH
from tinyrec.readers.items import NamedShops
from tinyrec.readers.report import count_line
from tinyrec.rules.hidden_files import ROLES, ItemFile, read_items
from tinyrec.rules.kinds import (
    Beside,
    Cap,
    Category,
    DropClicked,
    Hide,
    HideShop,
    Pin,
    Rule,
    check_rule,
)
from tinyrec.rules.list_loads import load_list
from tinyrec.rules.rulebook import Change, Rulebook, in_words, list_in_words, listing, still_hiding
from tinyrec.rules.stored_rules import editing, read_rulebook
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.polled_document import DiskCopy
from tinyrec.storage.database.urls import is_absent
from tinyrec_app.cli import file_options
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.findings import finding_sections, in_sections, records_left_out, where_stored
from tinyrec_app.cli.id_checks import by_known_ids, shop_check
from tinyrec_app.cli.output import note, print_json, printable
from tinyrec_app.cli.settings import all_of
from tinyrec_app.cli.values import TEXT, Parsed, json_option, store_option

_SHOWN = 20
_Outcome = TypeVar("_Outcome")

_FILE_ENDING = re.compile(
    r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|xml|xlsx|zip|gz|bz2|zst))+$", re.IGNORECASE
)

_PLACE = click.IntRange(1, LIST_LENGTH)
_off_option = click.option("--off", is_flag=True, help="Remove the rule.")


def _item(text: str) -> Item:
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


def edit(database_url: str, how: Callable[[Rulebook], _Outcome]) -> tuple[_Outcome, Rulebook]:
    with open_database(database_url) as database:
        is_new = is_absent(database.url)  # as in the wrong folder, where a rule would do nothing
        with editing(database, DiskCopy(database.url)) as rulebook:
            if is_new:
                note(f"Made a new database, {database}. Servers need the same --database.")
            return how(rulebook), rulebook


def add_rules(rules: Sequence[Rule], database_url: str, as_json: bool) -> Rulebook:
    with open_database(database_url) as database:
        for rule in rules:
            check_rule(rule, partial(_is_category, database))
    change, rulebook = edit(database_url, lambda rulebook: rulebook.change(add=rules))
    print_change(change, as_json, "Nothing changed: that is in force already.")
    return rulebook


def remove_rules(rules: Sequence[Rule], database_url: str, as_json: bool) -> Rulebook:
    change, rulebook = edit(database_url, lambda rulebook: rulebook.change(remove=rules))
    print_change(change, as_json, "Nothing changed: `tinyrec rules list` has no such rule.")
    return rulebook


def print_change(change: Change, as_json: bool, if_none: str) -> None:
    if as_json:
        print_json(change)
    elif change.added or change.removed:
        lines = in_lines("Removed: ", change.removed) + in_lines("Added: ", change.added)
        click.echo("\n".join(lines))
    else:
        note(if_none)


def in_lines(heading: str, rules: Sequence[Rule]) -> list[str]:
    lines = [heading + printable(in_words(rule)) for rule in rules[:_SHOWN]]
    return lines + ([f"{heading}{len(rules) - _SHOWN:,} more"] if len(rules) > _SHOWN else [])


def _is_category(database: Database, name: str) -> bool:
    if not stored_catalog.read_state(database).placed_at:
        raise ServiceError(Code.NOT_BUILT, NO_CATEGORIES)
    if not name:  # the requested item's own
        return True
    with database.reading() as connection:
        every = stored_catalog.read_all(connection)
        used = {category for some in every for one in some for category in one.category}
        return Categories(stored_catalog.read_tree(connection), used).find(name) is not None


_targets = all_of(
    click.argument("items", nargs=-1, type=ITEM, metavar="[SHOP:ITEM]..."),
    click.option("--shop", "shops", type=TEXT, multiple=True, help="A whole shop. Repeatable."),
    click.option("--file", metavar="PATH", help="A table of items, or a SHOP:ITEM on each line."),
    click.option("--list", "list_name", type=TEXT, help="The name of a list of hidden items."),
    rule_options,
    store_option,
    file_options.columns_option(ROLES, "the file's shop, item, available, stock or sold_out"),
    file_options.reading_options,
    file_options.max_bad_option,
)


@click.command()
@_targets
@file_options.new_shops_option
def hide(
    items: tuple[Item, ...],
    shops: tuple[str, ...],
    file: str | None,
    list_name: str | None,
    slot: str,
    database_url: str,
    store_url: str,
    new_shops: bool,
    as_json: bool,
    **how_to_read: Any,
) -> None:
    """Never recommend these items or shops. An ITEM with no SHOP is hidden in every shop.

    A --file becomes a list that is named after it, or by --list. Of a stock file or a feed, only
    what is out of stock is hidden. Hiding that list again replaces it, so what is back returns.
    """
    if bool(file) == bool(items or shops):
        raise click.UsageError("Give items or --shop, or else --file")
    for item in items:
        if not item.shopid and _FILE_ENDING.search(item.itemid):
            raise click.UsageError(f"For the items in {item.itemid}, put --file before it")
        if "," in item.itemid:
            note(f"Warning: {item.itemid!r} is taken as one id. Put spaces between several.")
    check = shop_check(store_url, database_url, new_shops)
    if not file:
        rules = _rules(items, shops, list_name, slot)
        check(
            NamedShops({*shops, *(item.shopid for item in items)}, are_stores=False, are_typed=True)
        )
        add_rules(rules, database_url, as_json)
        return
    names = [list_name] if list_name else _names_of(file)
    read = _read(file, True, store_url, database_url, **how_to_read).checked(check)

    def name_among(lists: set[str]) -> str:
        return next(filter(lists.__contains__, names), names[0])

    with open_database(database_url) as database:
        load, name, change = load_list(
            database, DiskCopy(database.url), read, file, name_among, slot
        )
    if as_json:
        stored = {"load": load, "database": database.place, "left_out": read.report.left_out}
        print_json(
            {"list": name, "items": len(read.items), **change.counts, **stored, **read.findings}
        )
    else:
        lines = [
            count_line(len(read.items), f"items are hidden by the list {name}"),
            count_line(len(change.added), "are new in it"),
            count_line(len(change.removed), "have left it"),
        ]
        click.echo("\n".join([*lines, "", where_stored(database.place, load)]))


@click.command()
@_targets
def unhide(
    items: tuple[Item, ...],
    shops: tuple[str, ...],
    file: str | None,
    list_name: str | None,
    slot: str,
    database_url: str,
    store_url: str,
    as_json: bool,
    **how_to_read: Any,
) -> None:
    """Show these items or shops again, or the items of a --file.

    An item leaves every list that hides it, or only the --list. With nothing but --list, that
    whole list goes.
    """
    if file:
        items += tuple(_read(file, False, store_url, database_url, **how_to_read).items)
    if items or shops:
        rules = _rules(items, shops, list_name, slot)
        rulebook = remove_rules(rules, database_url, as_json)
        for line in in_lines("Still in force: ", still_hiding(rulebook, items)):
            note(line)
    elif list_name:
        change, _ = edit(database_url, lambda book: book.remove_list(list_name, slot))
        if as_json:
            print_json(change.counts)
        else:
            click.echo(f"Removed the list {list_name}, of {len(change.removed):,} items.")
    else:
        raise click.UsageError("Give items, --shop, --file or --list")


def _rules(
    items: tuple[Item, ...], shops: tuple[str, ...], list_name: str | None, slot: str
) -> list[Rule]:
    if shops and items:
        raise click.UsageError("--shop is for a whole shop. One of its items is written SHOP:ITEM")
    if shops and list_name:
        raise click.UsageError("A list holds items, so --list does not go with --shop")
    return [
        *(Hide(item.itemid, item.shopid, list_name or "", slot=slot) for item in items),
        *(HideShop(shopid, slot=slot) for shopid in shops),
    ]


def _names_of(file: str) -> list[str]:
    """Its own, and for a browser's second download, `stock (1).csv`, that of the first."""
    stem = _FILE_ENDING.sub("", PurePath(file).name)
    if not re.fullmatch(r"[A-Za-z0-9][\w. ()-]{0,63}", stem, re.ASCII):
        raise click.UsageError(f"{file} gives no name for its list. Name it with --list")
    return [re.sub(r"[ ()]+", "-", name) for name in (stem, re.sub(r" ?\(\d+\)$", "", stem))]


def _read(
    file: str, by_stock: bool, store_url: str, database_url: str, **how_to_read: Any
) -> ItemFile:
    with file_options.given_files([file], **how_to_read) as files:
        read = read_items(by_known_ids(files, store_url, database_url), by_stock)
    sections = {"Left out": records_left_out(read.report.left_out)}
    if findings := in_sections(
        [], sections | finding_sections(read.report.bad, read.report.doubts)
    ):
        note(findings)
    return read


_item_argument = click.argument("item", type=ITEM, metavar="SHOP:ITEM")
_beside_option = click.option("--beside", type=ITEM, help="Only in requests for this item.")


@click.command()
@_item_argument
@click.option("--position", type=_PLACE, default=1, show_default=True, metavar="N", help="From 1.")
@_beside_option
@rule_options
def pin(
    item: Item, position: int, beside: Item | None, slot: str, database_url: str, as_json: bool
) -> None:
    """Put an item at a position in every list, unless it is hidden or excluded."""
    rulebook = add_rules([_pin(item, position, beside, slot)], database_url, as_json)
    if not item.shopid or (beside and not beside.shopid):
        note("With no SHOP, that is shop 0, which is right only for data without shops.")
    for line in in_lines("This comes first: ", still_hiding(rulebook, [item.with_shop])):
        note(line)


@click.command()
@_item_argument
@_beside_option
@rule_options
def unpin(item: Item, beside: Item | None, slot: str, database_url: str, as_json: bool) -> None:
    """Remove a pin. Give the --beside and --slot that it was made with."""
    rulebook = remove_rules([_pin(item, 1, beside, slot)], database_url, as_json)
    pins = [rule for rule in rulebook.rules if isinstance(rule, Pin) and rule.itemid == item.itemid]
    for line in in_lines("Still in force: ", pins):
        note(line)


@click.command()
@click.argument("name", type=TEXT, required=False)
@click.option("--same", is_flag=True, help="The category of the item that a request is about.")
@_off_option
@rule_options
def category(
    name: str | None, same: bool, off: bool, slot: str, database_url: str, as_json: bool
) -> None:
    """Keep to a category of `tinyrec sales catalog`, with those below it."""
    if not off and bool(name) == same:
        raise click.UsageError("Give a category's NAME, --same or --off")
    (remove_rules if off else add_rules)([Category(name or "", slot=slot)], database_url, as_json)


@click.command()
@click.argument("per_shop", type=_PLACE, required=False, metavar="[N]")
@_off_option
@rule_options
def cap(per_shop: int | None, off: bool, slot: str, database_url: str, as_json: bool) -> None:
    """List at most N items of any one shop. In data without shops, that is N in all."""
    if not (per_shop or off):
        raise click.UsageError("Give N or --off")
    (remove_rules if off else add_rules)([Cap(per_shop or 1, slot=slot)], database_url, as_json)


@click.command()
@_off_option
@rule_options
def drop_clicked(off: bool, slot: str, database_url: str, as_json: bool) -> None:
    """Leave out what the user has already clicked.

    That is the requested item, those of `recent`, and those that the last build keeps for the
    user: the 20 most clicked and the 15 latest.
    """
    (remove_rules if off else add_rules)([DropClicked(slot=slot)], database_url, as_json)


def _pin(item: Item, position: int, beside: Item | None, slot: str) -> Pin:
    near = Beside(beside.itemid, beside.with_shop.shopid) if beside else None
    return Pin(item.itemid, item.with_shop.shopid, position, near, slot=slot)


@click.command("list")
@click.argument("about", type=TEXT, default="", metavar="[ID]")
@database_option
@json_option
def list_rules(about: str, database_url: str, as_json: bool) -> None:
    """Show the rules, newest first, and the size of each hidden list.

    With an item's or a shop's ID, show the rules that name it, those of lists too.
    """
    with open_database(database_url) as database:
        found = listing(read_rulebook(database), about)
    lines = [*map(in_words, found.rules), *map(list_in_words, [] if about else found.lists)]
    if as_json:
        print_json(found)
    elif lines:
        click.echo("\n".join(map(printable, lines)))
    else:
        note(f"No rule names {about!r}." if about else "No rules. See `tinyrec rules --help`.")


@click.group(commands=[cap, category, drop_clicked, hide, list_rules, pin, unhide, unpin])
def rules() -> None:
    """Overrule the recommendations. Running servers follow within seconds, with no rebuild.

    A rule holds for every strategy and for fill: everywhere, or with --slot in that slot alone.
    """
