"""`tinyrec rules hide` and `unhide`."""

import re
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from tinyrec.cli import reading
from tinyrec.cli.output import ProgressDisplay, note, print_json
from tinyrec.cli.rules import changing
from tinyrec.cli.rules.changing import ITEM
from tinyrec.cli.settings import all_of
from tinyrec.cli.values import TEXT

if TYPE_CHECKING:
    from mixer.items import Item
    from mixer.rules.files import ItemFile
    from mixer.rules.kinds import Rule

_FILE_ENDING = re.compile(r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|gz|bz2))+$")

_targets = all_of(
    click.argument("items", nargs=-1, type=ITEM, metavar="[SHOP:ITEM]..."),
    click.option("--shop", "shops", type=TEXT, multiple=True, help="A whole shop. Repeatable."),
    click.option("--file", metavar="PATH", help="A table of items, or a SHOP:ITEM on each line."),
    click.option("--list", "list_name", type=TEXT, help="The name of a list of hidden items."),
    changing.rule_options,
    reading.columns_option("readers.items", "the file's shop or item"),
    reading.encoding_option,
    reading.max_bad_option,
)


@click.command()
@_targets
def hide(
    items: tuple["Item", ...],
    shops: tuple[str, ...],
    file: str | None,
    list_name: str | None,
    slot: str,
    database_url: str,
    as_json: bool,
    **how_to_read: Any,
) -> None:
    """Never recommend these items or shops. An ITEM with no SHOP is hidden in every shop.

    A --file, such as what is out of stock, becomes a list that is named after it, or by --list.
    Hiding that list again replaces it, so what is back in stock returns. A file with no item fails:
    `unhide --list` empties a list.
    """
    if bool(file) == bool(items or shops):
        raise click.UsageError("Give items or --shop, or else --file")
    for item in items:
        if not item.shopid and _FILE_ENDING.search(item.itemid):
            raise click.UsageError(f"For the items in {item.itemid}, put --file before it")
        if "," in item.itemid:
            note(f"Warning: {item.itemid!r} is taken as one id. Put spaces between several.")
    if not file:
        changing.add_rules(_rules(items, shops, list_name, slot), database_url, as_json)
        return
    from readers.report import count_line

    name, read = list_name or _name_of(file), _read(file, **how_to_read)
    change, _ = changing.edit(database_url, lambda book: read.replace_list(book, name, slot))
    if as_json:
        print_json({"list": name, "items": len(read.items), **change.counts, **read.findings})
    else:
        lines = [
            count_line(len(read.items), f"items are hidden by the list {name}"),
            count_line(len(change.added), "are new in it"),
            count_line(len(change.removed), "have left it"),
        ]
        click.echo("\n".join(lines))


@click.command()
@_targets
def unhide(
    items: tuple["Item", ...],
    shops: tuple[str, ...],
    file: str | None,
    list_name: str | None,
    slot: str,
    database_url: str,
    as_json: bool,
    **how_to_read: Any,
) -> None:
    """Show these items or shops again, or the items of a --file.

    An item leaves every list that hides it, or only the --list. With nothing but --list, that
    whole list goes.
    """
    from mixer.rules.listing import still_hiding

    if file:
        items += tuple(_read(file, **how_to_read).items)
    if items or shops:
        rules = _rules(items, shops, list_name, slot)
        rulebook = changing.remove_rules(rules, database_url, as_json)
        for line in changing.in_lines("Still in force: ", still_hiding(rulebook, items)):
            note(line)
    elif list_name:
        change, _ = changing.edit(database_url, lambda book: book.remove_list(list_name, slot))
        if as_json:
            print_json(change.counts)
        else:
            click.echo(f"Removed the list {list_name}, of {len(change.removed):,} items.")
    else:
        raise click.UsageError("Give items, --shop, --file or --list")


def _rules(
    items: tuple["Item", ...], shops: tuple[str, ...], list_name: str | None, slot: str
) -> list["Rule"]:
    from mixer.rules.kinds import Hide, HideShop

    if shops and items:
        raise click.UsageError("--shop is for a whole shop. One of its items is written SHOP:ITEM")
    if shops and list_name:
        raise click.UsageError("A list holds items, so --list does not go with --shop")
    return [
        *(Hide(item.itemid, item.shopid, list_name or "", slot=slot) for item in items),
        *(HideShop(shopid, slot=slot) for shopid in shops),
    ]


def _name_of(file: str) -> str:
    stem = _FILE_ENDING.sub("", PurePath(file).name)
    if not re.fullmatch(r"[A-Za-z0-9][\w. ()-]{0,63}", stem, re.ASCII):
        raise click.UsageError(f"{file} gives no name for its list. Name it with --list")
    return re.sub(r"[ ()]+", "-", stem)


def _read(
    file: str, columns: dict[str, str] | None, encoding: str | None, max_bad: float
) -> "ItemFile":
    from mixer.rules.files import read_items
    from tinyrec.cli.findings import finding_sections, in_sections

    with ProgressDisplay() as progress:
        read = read_items([file], columns or {}, encoding, max_bad, progress)
    note(in_sections(read.mappings, finding_sections(read.report.bad, read.report.doubts)))
    return read
