"""`tinyrec sales load`."""

import time
from typing import TYPE_CHECKING

import click

from tinyrec.cli import reading, values
from tinyrec.cli.output import ProgressDisplay, note, print_json
from tinyrec.cli.settings import option
from tinyrec.cli.state import database_option, open_database, retain_option
from tinyrec.cli.values import Parsed, json_option

if TYPE_CHECKING:
    from sales_rank.loading import Loaded

_HELP = """Add the sales in files. A sale that is already stored is not counted again.

A PATH is a file, a folder or a glob of JSON Lines, CSV, TSV or Parquet, plain, .gz or .bz2.
Each row needs a time and an item. A quantity below zero is a return.

A sale is known by its id, shop and item, so map the same columns each time. Nothing takes a load
back: try a new kind of file with --dry-run first.

\b
Example:
  tinyrec sales load orders/ --columns id=InvoiceNo,time=InvoiceDate,item=StockCode
"""

sale_columns_option = reading.columns_option("readers.sales", "time, item, id, shop or quantity")
id_prefix_option = option(
    "--id-prefix",
    type=Parsed("TEXT", values.id_prefix),
    default="",
    help="Put this before each id, where another table or kind of file uses the same ids.",
)


@click.command(help=_HELP)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@database_option
@sale_columns_option
@id_prefix_option
@reading.timezone_option()
@reading.time_format_option
@reading.encoding_option
@reading.max_bad_option
@retain_option
@click.option("--dry-run", is_flag=True, help="Say how many are new, and store nothing.")
@json_option
def load(
    paths: tuple[str, ...],
    database_url: str,
    columns: dict[str, str] | None,
    id_prefix: str,
    timezone: str,
    time_format: str | None,
    encoding: str | None,
    max_bad: float,
    retain_days: int | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    started = time.monotonic()

    from readers.columns import ColumnChoice
    from readers.inputs import Inputs
    from readers.mappings import describe_mappings
    from readers.sales import ROLES, WITHOUT
    from readers.times import TimeReader
    from sales_rank.loading import load_sales
    from sales_rank.purging import Retention

    inputs = Inputs.find(paths, ColumnChoice(ROLES, columns or {}), encoding)
    for mapping in describe_mappings(inputs.layouts, WITHOUT):
        note(mapping)
    times = TimeReader(timezone, time_format)
    with open_database(database_url) as database, ProgressDisplay() as progress:
        loaded = load_sales(inputs, times, max_bad, database, progress, id_prefix, dry_run)
        newest_sale = loaded.last.timestamp() if loaded.last else 0
        if not dry_run and (purged := Retention(database, retain_days).purge(newest_sale)):
            note(f"Purged the detail of {purged:,} sales older than {retain_days} days.")
    if as_json:
        print_json(loaded)
    else:
        click.echo(f"{_render(loaded)}\n\n{_outcome(loaded, time.monotonic() - started)}")
    for hint in loaded.hints:
        note(f"Note: {hint}")


def _render(loaded: "Loaded") -> str:
    from readers.report import count_line
    from tinyrec.cli.findings import finding_sections, in_sections

    lines = [
        count_line(loaded.records, "records"),
        count_line(loaded.sales, f"sales ({loaded.first:%F %R} to {loaded.last:%F %R} UTC)"),
        count_line(loaded.returns, "of them returns"),
        count_line(loaded.units, "units, less returns"),
    ]
    left_out = [count_line(count, f"records: {why}") for why, count in loaded.left_out.items()]
    return in_sections(lines, {"Left out": left_out, **finding_sections(loaded.bad, loaded.doubts)})


def _outcome(loaded: "Loaded", seconds: float) -> str:
    known = loaded.sales - loaded.added
    if loaded.dry_run:
        return f"A dry run, so nothing was stored. New: {loaded.added:,}. Known already: {known:,}."
    return f"Sales added: {loaded.added:,}. Known already: {known:,}. It took {seconds:.1f} s."
