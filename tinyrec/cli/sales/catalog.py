"""`tinyrec sales catalog`."""

import click

from tinyrec.cli import reading, values
from tinyrec.cli.output import ProgressDisplay, note, print_json
from tinyrec.cli.settings import option
from tinyrec.cli.state import database_option, open_database
from tinyrec.cli.values import Parsed, json_option

_HELP = """Say which categories each item is in, and how the categories nest.

PATH has a row for each item and category. An item in it leaves the categories it had, and takes
its past sales along; other items stay where they are. --tree replaces the whole tree.

\b
A tree is any one of these:
  category,parent        columns, with a row for each parent
  Home > Kitchen > Mugs  paths
  2169 - Home > Mugs     ids and paths, with # for comments
"""

_TREE_ONLY = ("parent", "label")


@click.command(help=_HELP)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@option("--tree", metavar="PATH", help="The categories and their parents.")
@click.option("--replace", is_flag=True, help="Items that PATH lacks leave their categories too.")
@database_option
@option(
    "--columns",
    type=Parsed(
        "ROLE=NAME,...", lambda text: values.columns(text, ["item", "category", *_TREE_ONLY])
    ),
    help="Map item or category to a column's name or its position from 1. Usual names need no "
    "mapping. With parent or label too, the mapping also holds for the tree.",
)
@reading.columns_option("readers.trees", "the tree's category, parent or label", "--tree-columns")
@reading.encoding_option
@reading.max_bad_option
@reading.min_share_option
@json_option
def catalog(
    paths: tuple[str, ...],
    tree: str | None,
    replace: bool,
    database_url: str,
    columns: dict[str, str] | None,
    tree_columns: dict[str, str] | None,
    encoding: str | None,
    max_bad: float,
    min_share: float,
    as_json: bool,
) -> None:
    if not paths and (replace or not tree):
        raise click.UsageError("--replace needs a PATH" if tree else "Give a PATH, --tree or both")

    from readers.report import count_line
    from sales_rank.cataloging import CatalogFiles, load_catalog
    from tinyrec.cli.findings import finding_sections, in_sections

    given = columns or {}
    is_for_tree = not paths or any(role in given for role in _TREE_ONLY)
    shared = {role: name for role, name in given.items() if is_for_tree and role != "item"}
    files = CatalogFiles(
        paths=paths,
        columns={role: name for role, name in given.items() if role not in _TREE_ONLY},
        tree=tree,
        tree_columns=tree_columns or shared,
        encoding=encoding,
        max_bad=max_bad,
        min_share=min_share,
    )
    with open_database(database_url) as database, ProgressDisplay() as progress:
        stored = load_catalog(files, replace, database, progress, note)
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
    for hint in stored.hints:
        note(f"Warning: {hint}")
