"""`tinyrec inspect` and `tinyrec export`, which show what is stored."""

import re
import sys
from collections.abc import Iterator

import click

from hbase_schema import layout as hbase
from hbase_schema import rows
from hbase_schema.histories import LATEST_ACTIONS, unpack_history
from hbase_schema.strategies import PLAIN_WEIGHT
from tinyrec.people.built_history import read_histories
from tinyrec.readers.spreadsheets import FORMULA
from tinyrec.storage.stores.errors import DamagedGenerationError
from tinyrec.storage.stores.lifecycle import check_count
from tinyrec.storage.stores.live_generation import LiveGeneration, Snapshot
from tinyrec.storage.stores.store import GenerationReader
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli.output import ProgressDisplay, note, print_json, printable, table
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import TEXT, json_option, store_option

_cells_option = option("--cells", is_flag=True, help="Show the row as HBase cells.")

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_MAY_NEED_CARE = re.compile(rb'[",\r\n]|\0[-+=@\t]')
_ROWS_AT_ONCE = 200


@click.group()
def inspect() -> None:
    """Show what is stored for an item or a user."""


@inspect.command()
@click.argument("ids", type=TEXT, nargs=-1, required=True, metavar="[SHOPID] ITEMID")
@store_option
@_cells_option
@json_option
def item(ids: tuple[str, ...], store_url: str, cells: bool, as_json: bool) -> None:
    """Show an item's neighbours and their degrees.

    SHOPID may be left out only for data without shops. With shops, SHOPID:ITEMID works too.
    Put -- before an id that starts with a dash.
    """
    snapshot = open_live(store_url)
    if len(ids) > 2:
        raise click.UsageError("give one SHOPID and one ITEMID")
    if len(ids) == 1 and snapshot.generation.summary["has_shops"]:
        ids = tuple(ids[0].split(":", 1))
        if len(ids) == 1:
            raise click.UsageError("this data has shops, so give the SHOPID before the ITEMID")
    shopid, itemid = (rows.NO_SHOP, *ids)[-2:]
    names = {"shopid": shopid, "itemid": itemid}
    _show(snapshot, rows.ITEMS, rows.row_key(shopid, itemid), names, cells, as_json)


@inspect.command()
@click.argument("userid", type=TEXT)
@store_option
@_cells_option
@json_option
def user(userid: str, store_url: str, cells: bool, as_json: bool) -> None:
    """Show a user's 20 most clicked items.

    --json adds their latest events in the build's files, newest first, if it has `session`.
    """
    snapshot = open_live(store_url)
    key = rows.row_key(snapshot.unless_forgotten(userid))
    _show(snapshot, rows.USERS, key, {"userid": userid}, cells, as_json)


def open_live(store_url: str) -> Snapshot:
    return LiveGeneration(open_store(store_url), rows.CLICKS, rows.FORMAT).refresh().snapshot


def _latest(snapshot: Snapshot, userid: str) -> list[tuple[str, str, float]]:
    [row] = read_histories(
        snapshot.generation, snapshot.reader, [snapshot.unless_forgotten(userid)]
    )
    actions = unpack_history(row)[:LATEST_ACTIONS]
    return [(one.shopid, one.itemid, one.weight / PLAIN_WEIGHT) for one in actions if one.weight]


def _show(
    snapshot: Snapshot, name: str, key: bytes, ids: dict[str, str], cells: bool, as_json: bool
) -> None:
    row = snapshot.reader.row(name, key)
    if row is None:
        why = "unknown, or never clicked near another item" if name == rows.ITEMS else "unknown"
        note(f"Generation {snapshot.generation.id} has no such row: the id is {why}.")
    latest = _latest(snapshot, ids["userid"]) if name == rows.USERS else []
    entries = [entry for entry in rows.unpack(row.head + row.tail) if entry.score] if row else []
    latest_header = ["shopid", "itemid", "weight"]
    header = ["shopid", "itemid", "degree" if name == rows.ITEMS else "clicks"]
    if cells:
        stored = {k: value.decode() for k, value in hbase.cells(row).items()} if row else {}
        if as_json:
            print_json({"row": hbase.printable_key(key), "cells": stored})
        elif row:
            click.echo(f"row {hbase.printable_key(key)}")
            for column, value in stored.items():
                click.echo(f"{column}  {printable(value)}")
    elif as_json:
        listed = [dict(zip(header, entry, strict=True)) for entry in entries]
        result = {**ids, "generation": snapshot.generation.id, "items": listed}
        if latest:
            result["latest"] = [dict(zip(latest_header, one, strict=True)) for one in latest]
        print_json(result)
    elif entries:
        click.echo(table(["rank", *header], [(n, *entry) for n, entry in enumerate(entries, 1)]))


@click.command()
@store_option
@option("--raw", is_flag=True, help="Write every id as it is, even one that looks like a formula.")
def export(store_url: str, raw: bool) -> None:
    """Write every stored neighbour as CSV, to standard output.

    The columns are shopid, itemid, other_shopid, other_itemid and degree. An id that a spreadsheet
    would run as a formula gets a ' in front, unless --raw is given.
    """
    snapshot = open_live(store_url)
    keys = sorted(snapshot.reader.keys(rows.ITEMS), key=lambda key: key[rows.HASH_BYTES :])
    check_count(snapshot.generation, rows.ITEMS, len(keys))
    guarded = False

    def cell(text: str) -> str:
        nonlocal guarded
        if not raw and FORMULA.match(text):
            text, guarded = f"'{text}", True
        return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text

    with ProgressDisplay() as progress:
        if shows_progress := sys.stderr.isatty() and not sys.stdout.isatty():
            progress.begin("Exporting", snapshot.generation.rows[rows.ITEMS])
        sys.stdout.buffer.write(b"shopid,itemid,other_shopid,other_itemid,degree\n")
        for key, head, tail in _rows_of(snapshot.reader, keys):
            packed = head + tail
            spell = cell if _MAY_NEED_CARE.search(packed) else str
            own = ",".join(map(cell, rows.ids_in(key)))
            lines = [
                f"{own},{spell(s)},{spell(i)},{degree}\n" for s, i, degree in rows.unpack(packed)
            ]
            sys.stdout.buffer.write("".join(lines).encode())
            if shows_progress:
                progress.advance(1)
    sys.stdout.flush()
    if guarded:
        note("Ids that look like formulas got a ' in front. --raw leaves them as they are.")


def _rows_of(reader: GenerationReader, keys: list[bytes]) -> Iterator[rows.Row]:
    for first in range(0, len(keys), _ROWS_AT_ONCE):
        for row in reader.rows(rows.ITEMS, keys[first : first + _ROWS_AT_ONCE]):
            if row is None:
                raise DamagedGenerationError(
                    "the live generation is damaged: it lists a row that it lacks"
                )
            yield row
