"""`tinyrec items`."""

import time
from contextlib import suppress
from functools import partial
from typing import Any, get_args

import click
from msgspec.structs import asdict, replace

from tinyrec.catalog import search as catalog_search
from tinyrec.catalog import stored_catalog
from tinyrec.catalog.feeds import Feed
from tinyrec.catalog.file_loads import LoadedItems
from tinyrec.catalog.item_records import ItemRecord
from tinyrec.catalog.product_files import AskedAttributes
from tinyrec.catalog.schema import AttributeKind, Schema, UnknownItems
from tinyrec.ids import Item
from tinyrec.readers.errors import InputError
from tinyrec.readers.products import ROLES
from tinyrec.readers.report import count_line
from tinyrec.storage.database.errors import UnreachableError
from tinyrec.storage.database.versions import migrate
from tinyrec_app.cli import file_options, values
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.findings import finding_sections, in_sections, records_left_out, where_stored
from tinyrec_app.cli.output import note, print_json, printable, table
from tinyrec_app.cli.rules import ITEM
from tinyrec_app.cli.settings import all_of, option
from tinyrec_app.cli.values import TEXT, Parsed, json_option, store_option
from tinyrec_app.product_loads import ProductLoad, update_copy

_SECONDS_AFTER_A_FAILURE = 60
_TITLE_SHOWN = 60


def _attributes(text: str) -> AskedAttributes:
    asked: dict[str, AttributeKind | None] = {}
    for word in values.words(values.utf8(text)):
        name, _, kind = word.rpartition(":")
        asked |= {name: kind} if kind in get_args(AttributeKind) else {word: None}  # type: ignore[dict-item]
    return asked


_NAMES = Parsed("NAME,...", values.words)
_currency_option = option(
    "--currency",
    type=Parsed("CODE", values.currency),
    help="That of the prices, such as GBP. Prices that name theirs need none.",
)
_public_option = option(
    "--public", type=_NAMES, help="Let pages see and filter on these attributes."
)
_load_options = all_of(
    database_option,
    store_option,
    option(
        "--attributes",
        type=Parsed("NAME[:KIND],...", _attributes),
        help="Keep these columns too, for filters. A KIND is text, number or flag.",
    ),
    _public_option,
    _currency_option,
    file_options.new_shops_option,
    file_options.columns_option(ROLES),
    file_options.reading_options,
    file_options.decimal_mark_option,
    file_options.time_format_option,
    file_options.max_bad_option,
)


@click.group()
def items() -> None:
    """Keep the catalog: the products' texts, prices, stock, variants and attributes."""


@items.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--replace", "is_whole", is_flag=True, help="Forget what PATH does not have.")
@_load_options
@file_options.min_share_option
@json_option
def load(is_whole: bool, database_url: str, min_share: float, as_json: bool, **given: Any) -> None:
    """Read a row for each item, or a shop's export. Running servers follow within seconds.

    Other items stay as they are, and so does a field that PATH has no column for.
    """
    how = _product_load(given, is_whole=is_whole, min_share=min_share)
    with open_database(database_url) as database, file_options.given_files(**given) as files:
        loaded = how.store(files, how.read(files, database), database)
        update_copy(database, files.progress)
    if as_json:
        print_json(loaded)
        return
    lines = [
        count_line(loaded.records, "records"),
        count_line(loaded.added, "items added"),
        count_line(loaded.changed, "changed"),
        count_line(loaded.removed, "removed"),
        count_line(loaded.unavailable, "of those read cannot be bought, and are not listed"),
        count_line(loaded.items, "items are now in the catalog"),
    ]
    click.echo(_with_findings(lines, loaded))
    click.echo(f"\n{where_stored(loaded.database, loaded.load)}")


@items.command()
@click.argument("source", metavar="PATH|URL", envvar="TINYREC_FEED")
@option(
    "--every",
    type=Parsed("SECONDS", values.seconds),
    default="1h",
    help="From one reading to the next, such as 10m.",
)
@click.option("--once", is_flag=True, help="Read it once, and stop.")
@click.option("--partial", "is_partial", is_flag=True, help="Items that leave it stay on sale.")
@click.option("--forget", is_flag=True, help="Read nothing, and have `doctor` stop watching it.")
@_load_options
@click.option(
    "--min-share",
    type=Parsed("SHARE", values.share),
    default="80%",
    show_default=True,
    help="Refuse a feed with under this share of the items it had. 0 lets anything through.",
)
@json_option
def follow(
    source: str,
    every: float,
    once: bool,
    is_partial: bool,
    forget: bool,
    database_url: str,
    min_share: float,
    as_json: bool,
    **given: Any,
) -> None:
    """Keep up with a feed of products or of stock. An item that leaves it is no longer listed.

    A feed that is cut off or is an error page changes nothing, and `tinyrec doctor` says so. Other
    users can see an argument, so put a URL that has a secret in TINYREC_FEED.
    """
    how = _product_load(given, is_whole=not is_partial, min_share=min_share)
    if every < 1:
        raise click.BadParameter("must be a second or more", param_hint="'--every'")
    with open_database(database_url) as database, suppress(KeyboardInterrupt):
        feed = Feed(source, database, None if once else every)
        if forget:
            if not feed.forget():
                raise click.ClickException(f"{feed.name} has not been followed")
            note(f"{feed.name} is forgotten. Its items stay as they are.")
            return
        pull = partial(feed.pull, is_whole=not is_partial, min_share=min_share)
        read = partial(how.read, database=database)
        if not once:
            note(f"Following {feed.name}. Ctrl-C stops.")
        while True:
            started, pause = time.monotonic(), every
            try:
                with file_options.given_files([], **given) as files:
                    loaded = pull(files, read, currency=how.currency, public=how.public)
                    update_copy(database, files.progress)
                _print_pull(loaded, as_json)
            except (InputError, UnreachableError) as error:
                if once:
                    raise
                note(f"Warning: the catalog stays as it is, for now. {error}")
                pause = min(every, _SECONDS_AFTER_A_FAILURE)
            if once:
                return
            time.sleep(max(0, started + pause - time.monotonic()))


@items.command()
@click.argument("item", type=ITEM, metavar="SHOP:ITEM")
@database_option
@json_option
def show(item: Item, database_url: str, as_json: bool) -> None:
    """Show every field of an item. Without `SHOP:`, it shows the item of each shop."""
    with open_database(database_url) as database:
        found = catalog_search.look_up(database, *item)
    if not found:
        raise click.ClickException(
            f"the catalog has no item {printable(item.itemid)}; try `tinyrec items search`"
        )
    if as_json:
        print_json(found[0] if len(found) == 1 else {"items": found})
    else:
        click.echo("\n\n".join(map(_in_lines, found)))


@items.command()
@click.argument("words", nargs=-1, required=True, type=TEXT, metavar="TEXT...")
@click.option(
    "--limit",
    type=click.IntRange(1, 1000),
    default=20,
    show_default=True,
    metavar="N",
    help="How many to show.",
)
@database_option
@json_option
def search(words: tuple[str, ...], limit: int, database_url: str, as_json: bool) -> None:
    """Find the items whose id, title or brand has all of these words, or parts of words."""
    with open_database(database_url) as database:
        found = catalog_search.search(database, " ".join(words), limit)
    if as_json:
        print_json({"items": found})
    elif found:
        rows: list[list[str | int]] = [
            [_name(one), (one.title or "")[:_TITLE_SHOWN], _cell(one.price), _cell(one.available)]
            for one in found
        ]
        click.echo(table(["item", "title", "price", "available"], rows, names=2))
    else:
        note("No item has those words.")


@items.command()
@_currency_option
@_public_option
@click.option("--private", type=_NAMES, help="Keep these from pages, as all are at first.")
@click.option(
    "--unknown-items",
    type=click.Choice(get_args(UnknownItems)),
    help="Whether lists may have items that the catalog lacks.",
)
@database_option
@json_option
def settings(
    currency: str | None,
    public: tuple[str, ...] | None,
    private: tuple[str, ...] | None,
    unknown_items: UnknownItems | None,
    database_url: str,
    as_json: bool,
) -> None:
    """Show or change the catalog's currency, its public attributes, and whether it is complete.

    `stock` can be made public like an attribute.
    """
    with open_database(database_url) as database:
        if currency or public or private or unknown_items:
            migrate(database)
            with database.writing() as connection, stored_catalog.changing(connection) as writer:
                schema = writer.state.schema.with_public(public or (), private or ())
                schema = replace(schema, currency=currency or schema.currency)
                schema = replace(schema, unknown_items=unknown_items or schema.unknown_items)
                writer.state = replace(writer.state, schema=schema)
            update_copy(database)
        state = stored_catalog.read_state(database)
    if as_json:
        attributes = dict(state.schema.attributes)
        print_json(asdict(state.schema) | {"attributes": attributes, "items": state.items})
    else:
        click.echo(f"Items: {state.items:,}\nCurrency: {state.schema.currency or 'not known'}")
        click.echo(f"Items that it lacks: {state.schema.unknown_items or 'show'}\n")
        click.echo(_attributes_table(state.schema))


def _product_load(given: dict[str, Any], **known: Any) -> ProductLoad:
    """It takes its options out of `given`."""
    return ProductLoad(
        store_url=given.pop("store_url"),
        attributes=given.pop("attributes") or {},
        new_shops=given.pop("new_shops"),
        currency=given.pop("currency") or "",
        public=given.pop("public") or (),
        **known,
    )


def _with_findings(lines: list[str], loaded: LoadedItems) -> str:
    sections = {"Left out": records_left_out(loaded.left_out)}
    return in_sections(lines, sections | finding_sections(loaded.bad, loaded.doubts))


def _print_pull(loaded: LoadedItems, as_json: bool) -> None:
    if as_json:
        print_json(loaded)
        return
    counts = stored_catalog.Counts(loaded.added, loaded.changed, loaded.removed)
    undo = f" To take it back: tinyrec loads undo {loaded.load}" if loaded.load else ""
    click.echo(_with_findings([f"{time.strftime('%F %T')}  {counts}.{undo}"], loaded))


def _name(one: ItemRecord) -> str:
    return str(Item(one.shopid, one.itemid)) if one.shopid else one.itemid


def _in_lines(one: ItemRecord) -> str:
    fields: dict[str, Any] = {"item": _name(one)} | asdict(one)
    fields |= fields.pop("attributes")
    for name in ("shopid", "itemid", *(() if one.withdrawn else ["withdrawn"])):
        del fields[name]
    cells = {name: cell for name, value in fields.items() if (cell := _cell(value))}
    return "\n".join(f"{printable(name):12} {printable(cell)}" for name, cell in cells.items())


def _cell(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.2f}" if round(value, 2) == value else str(value)
        case tuple():
            return "; ".join(value)
    return "" if value is None else str(value)


def _attributes_table(schema: Schema) -> str:
    kinds = [("stock", "number"), *schema.attributes]
    rows: list[list[str | int]] = [[n, kind, _cell(n in schema.public)] for n, kind in kinds]
    return table(["attribute", "kind", "public"], rows, names=3)
