"""`tinyrec items`."""

from typing import Any

import click

from tinyrec.catalog.detail_loads import load_details
from tinyrec.readers.items import DETAIL_ROLES
from tinyrec.readers.report import count_line
from tinyrec_app.cli import file_options
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.findings import finding_sections, in_sections, records_left_out, where_stored
from tinyrec_app.cli.id_checks import by_known_ids, shop_check
from tinyrec_app.cli.output import print_json
from tinyrec_app.cli.values import json_option, store_option


@click.group()
def items() -> None:
    """Take in the items' titles, pictures and links, for `details=true` and the console."""


@items.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--replace", is_flag=True, help="Forget all details that PATH does not have.")
@database_option
@store_option
@file_options.new_shops_option
@file_options.columns_option(DETAIL_ROLES, "shop, item, title, picture or link")
@file_options.reading_options
@file_options.max_bad_option
@file_options.min_share_option
@json_option
def load(
    replace: bool,
    database_url: str,
    store_url: str,
    new_shops: bool,
    min_share: float,
    as_json: bool,
    **given: Any,
) -> None:
    """Read a row for each item. Running servers follow within seconds.

    Other items keep their details, and so does a field that PATH has no column for.
    """
    with open_database(database_url) as database, file_options.given_files(**given) as files:
        files = by_known_ids(files, store_url, database_url)
        check = shop_check(store_url, database_url, new_shops)
        loaded = load_details(files, replace, min_share, database, check)
    if as_json:
        print_json(loaded)
        return
    lines = [
        count_line(loaded.records, "records"),
        count_line(loaded.added, "items added"),
        count_line(loaded.changed, "changed"),
        count_line(loaded.removed, "removed"),
        count_line(loaded.items, "items now have details"),
    ]
    sections = {"Left out": records_left_out(loaded.left_out)}
    click.echo(in_sections(lines, sections | finding_sections(loaded.bad, loaded.doubts)))
    click.echo(f"\n{where_stored(loaded.database, loaded.load)}")
