"""`tinyrec sales`."""

import dataclasses
import time
from typing import Any

import click
import msgspec

from tinyrec.catalog.file_loads import load_categories
from tinyrec.readers.event_names import REFUNDS
from tinyrec.readers.layouts import ReadOptions
from tinyrec.readers.report import count_line, describe
from tinyrec.readers.sales import ROLES as SALE_ROLES
from tinyrec.readers.sales import TABLE_ROLES
from tinyrec.readers.times import TimeReader
from tinyrec.readers.trees import ROLES as TREE_ROLES
from tinyrec.sales import verification
from tinyrec.sales.conflicts import CONFLICT
from tinyrec.sales.families import OnConflict
from tinyrec.sales.file_loads import LoadedSales, load_sales, purge_after
from tinyrec.sales.retention import Retention
from tinyrec.sales.stored_snapshot import renew_after_load, renewing_poller
from tinyrec.sales.table_follower import SalesFollower, SalesTable
from tinyrec.sales.verification import check_sorted_sets
from tinyrec_app.cli import database_options, file_options, values
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.findings import finding_sections, in_sections, records_left_out, where_stored
from tinyrec_app.cli.follow_options import Pulls, pull_options
from tinyrec_app.cli.id_checks import shop_check
from tinyrec_app.cli.output import ProgressDisplay, note, print_json, table
from tinyrec_app.cli.settings import all_of, option
from tinyrec_app.cli.values import Parsed, json_option, timezone_option
from tinyrec_app.product_loads import as_in_catalog, update_copy

_LOAD_HELP = f"""Add the sales in files. A sale that is already stored is not counted again.

{file_options.PATHS_HELP} Each row needs a time and an item. A quantity below zero is a return.
Of a log of events, only purchases and refunds are read. A cancelled order does not count, even if
it was loaded before.

A sale is known by its id, shop and item, so map the same columns each time.

\b
Example:
  tinyrec sales load orders/ --columns id=InvoiceNo,time=InvoiceDate,item=StockCode
"""

_sale_options = all_of(
    file_options.purchase_option("purchases, where there is an event column."),
    option(
        "--conflicts",
        type=click.Choice([choice.value for choice in OnConflict]),
        default=OnConflict.KEEP.value,
        help="For a row that has a stored sale's id with another time or quantity: keep the stored "
        "sale, replace it, or add the row as another sale.",
    ),
)
id_prefix_option = option(
    "--id-prefix",
    type=Parsed("TEXT", values.id_prefix),
    default="",
    help="Put this before each id, where another table or kind of file uses the same ids.",
)

_FOLLOW_HELP = """Pull sales from the shop's own SQL table or view, until Ctrl-C.

It only reads the table. It goes on from its checkpoint after any stop, and counts each row once.
It may not see a row change after it was counted, so write a return as a new row.

\b
Example:
  tinyrec sales follow --source sqlite:///shop.db --table order_lines
"""

_CATALOG_HELP = """Say which categories each item is in, and how the categories nest.

PATH has a row for each item and category. An item in it leaves the categories it had, and takes
its past sales along; other items stay where they are. --tree replaces the whole tree.

\b
A tree is any one of these:
  category,parent        columns, with a row for each parent
  Home > Kitchen > Mugs  paths
  2169 - Home > Mugs     ids and paths, with # for comments
"""

_TREE_ONLY = ("parent", "label")


@click.command(help=_LOAD_HELP)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@database_options.database_option
@file_options.columns_option(SALE_ROLES)
@file_options.reading_options
@_sale_options
@file_options.events_option("refund", REFUNDS, "refunds, whose quantities are returns.")
@id_prefix_option
@timezone_option()
@file_options.time_format_option
@file_options.decimal_mark_option
@file_options.max_bad_option
@database_options.retain_option
@click.option("--dry-run", is_flag=True, help="Say how many are new, and store nothing.")
@json_option
def load(
    database_url: str,
    id_prefix: str,
    conflicts: str,
    retain_days: int | None,
    dry_run: bool,
    as_json: bool,
    **given: Any,
) -> None:
    started = time.monotonic()

    with open_database(database_url) as database, file_options.given_files(**given) as files:
        loaded = load_sales(files, database, id_prefix, OnConflict(conflicts), dry_run)
        purge_after(loaded, database, retain_days, note)
        if not dry_run:
            renew_after_load(database, files.progress, loaded.hints.append)
    if as_json:
        print_json(loaded)
    else:
        click.echo(f"{_render(loaded)}\n\n{_outcome(loaded, time.monotonic() - started)}")
    for hint in loaded.hints:
        note(f"Note: {hint}")


def _render(loaded: LoadedSales) -> str:
    span = f" ({loaded.first:%F %R} to {loaded.last:%F %R} UTC)" if loaded.sales else ""
    lines = [
        count_line(loaded.records, "records"),
        count_line(loaded.sales, f"sales{span}"),
        count_line(loaded.returns, "of them returns"),
        count_line(loaded.units, "units, less returns"),
    ]
    conflicts = {f"row {CONFLICT}": loaded.conflicts} if loaded.conflicts.count else {}
    sections = {
        "Left out": records_left_out(loaded.left_out, loaded.other_events),
        "Not used, since they conflict": describe(conflicts),
    }
    return in_sections(lines, sections | finding_sections(loaded.bad, loaded.doubts))


def _outcome(loaded: LoadedSales, seconds: float) -> str:
    changed = {"Taken back": loaded.taken_back, "Replaced": loaded.replaced}
    others = "".join(f" {what}: {count:,}." for what, count in changed.items() if count)
    counts = f"{loaded.added:,}. Known already: {loaded.known:,}.{others}"
    if loaded.dry_run:
        return (
            f"A dry run, so nothing was stored. New: {counts}\nThe database is {loaded.database}."
        )
    stored = where_stored(loaded.database, loaded.load)
    return f"Sales added: {counts} It took {seconds:.1f} s.\n{stored}"


@click.command(help=_FOLLOW_HELP)
@option(
    "--source",
    type=database_options.SQL_URL,
    required=True,
    help="The shop's database, written as --database is. Put a password in TINYREC_SOURCE.",
)
@option("--table", required=True, metavar="NAME", help="Its table or view of sales.")
@database_options.database_option
@file_options.columns_option(TABLE_ROLES)
@_sale_options
@id_prefix_option
@pull_options
@timezone_option()
@file_options.time_format_option
@file_options.max_bad_option
@database_options.retain_option
@json_option
def follow(
    source: str,
    table: str,
    database_url: str,
    columns: dict[str, str] | None,
    purchase_events: tuple[str, ...],
    conflicts: str,
    id_prefix: str,
    cursor: str | None,
    lookback: int,
    since: str | None,
    interval: float,
    once: bool,
    timezone: str,
    time_format: str | None,
    max_bad: float,
    retain_days: int | None,
    as_json: bool,
) -> None:
    with open_database(source) as shop, open_database(database_url) as database:
        rows = SalesTable(shop, table, columns or {}, cursor, since)
        note("\n".join(rows.describe()))
        times = TimeReader(timezone, time_format)
        follower = SalesFollower(
            rows,
            database,
            times,
            id_prefix,
            lookback,
            max_bad,
            on_conflict=OnConflict(conflicts),
            purchases=purchase_events,
        )
        pulls = Pulls(follower.pull, "Sales added", Retention(database, retain_days).purge_if_due)
        if known := pulls.catch_up(None if once else interval):
            note(f"Known already, by their id, shop and item: {known:,}.")
        if once:
            with ProgressDisplay() as progress:
                renew_after_load(database, progress, note)
        else:
            with renewing_poller(database, note).running():
                pulls.repeat(rows.name, interval)
    if as_json:
        print_json({"added": pulls.added})
    else:
        click.echo(f"Sales added: {pulls.added:,}. They are in {database.place}.")


@click.command(help=_CATALOG_HELP)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@option("--tree", metavar="PATH", help="The categories and their parents.")
@click.option("--replace", is_flag=True, help="Items that PATH lacks leave their categories too.")
@database_options.database_option
@values.store_option
@file_options.new_shops_option
@option(
    "--columns",
    type=Parsed(
        "ROLE=NAME,...",
        lambda text: values.columns(text, ["shop", "item", "category", *_TREE_ONLY]),
    ),
    help="Map shop, item or category to a column's name or its position from 1. Usual names need "
    "no mapping. With parent or label too, the mapping also holds for the tree.",
)
@file_options.columns_option(TREE_ROLES, "the tree's category, parent or label", "--tree-columns")
@file_options.reading_options
@file_options.max_bad_option
@file_options.min_share_option
@json_option
def catalog(
    paths: tuple[str, ...],
    tree: str | None,
    replace: bool,
    database_url: str,
    store_url: str,
    new_shops: bool,
    columns: dict[str, str] | None,
    tree_columns: dict[str, str] | None,
    min_share: float,
    as_json: bool,
    **how_to_read: Any,
) -> None:
    if not paths and (replace or not tree):
        raise click.UsageError("--replace needs a PATH" if tree else "Give a PATH, --tree or both")

    given = columns or {}
    is_for_tree = not paths or any(role in given for role in _TREE_ONLY)
    shared = {
        role: name for role, name in given.items() if is_for_tree and role not in ("shop", "item")
    }
    of_items = {role: name for role, name in given.items() if role not in _TREE_ONLY}
    with (
        open_database(database_url) as database,
        file_options.given_files(paths, columns=of_items, **how_to_read) as files,
    ):
        options = ReadOptions(columns=tree_columns or shared, encoding=files.options.encoding)
        trees = dataclasses.replace(files, patterns=[tree] if tree else [], options=options)
        files = as_in_catalog(files, database)
        check_shops = shop_check(store_url, database_url, new_shops)
        stored = load_categories(files, trees, replace, min_share, database, check_shops)
        update_copy(database, files.progress)
    if as_json:
        print_json(stored)
    else:
        lines = [
            "The catalog now has",
            count_line(stored.items, "items"),
            count_line(stored.categories, "categories"),
            count_line(stored.placements, "placements of an item in a category"),
        ]
        click.echo(in_sections(lines, finding_sections(stored.bad, stored.doubts)))
        click.echo(f"\n{where_stored(stored.database, stored.load)}")
    for hint in stored.hints:
        note(f"Warning: {hint}")


@click.command()
@database_options.database_option
@database_options.redis_option
@database_options.now_option
@timezone_option("The zone of a --now that names none.")
@json_option
@click.pass_context
def verify(
    ctx: click.Context,
    database_url: str,
    redis_url: str | None,
    now: str | None,
    timezone: str,
    as_json: bool,
) -> None:
    """Recount every stored sale by brute force, and compare with the ranks.

    With --redis, it also compares the sorted sets that servers have written. It changes nothing,
    and the exit status is 1 if anything differs.
    """
    pinned = database_options.read_now(now, timezone)
    with open_database(database_url) as database, ProgressDisplay() as progress:
        moment = time.time() if pinned is None else pinned
        verified, standings = verification.verify(database, moment, progress)
        if redis_url:
            if in_redis := check_sorted_sets(redis_url, database, standings, pinned, progress):
                verified.checks.append(in_redis)
            else:
                note("Warning: Redis was not compared: no server has written these ranks to it.")
    is_ok = not any(check.wrong for check in verified.checks)
    if as_json:
        print_json({"ok": is_ok, **msgspec.to_builtins(verified)})
    else:
        rows = [(check.subject, check.compared, check.wrong) for check in verified.checks]
        click.echo(table(["", "compared", "wrong"], rows))
        for check in verified.checks:
            for example in check.examples:
                click.echo(f"{check.subject}: {example}")
        outcome = "All agrees with" if is_ok else "The ranks differ from"
        click.echo(f"\n{outcome} a recount of {verified.sales:,} sales at {verified.as_of:%FT%TZ}.")
    ctx.exit(0 if is_ok else 1)


@click.group(commands=[catalog, follow, load, verify])
def sales() -> None:
    """Take in sales and categories, for the best-seller ranks that `serve` gives."""
