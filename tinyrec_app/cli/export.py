"""`tinyrec export`."""

import re
import sys
from collections.abc import Iterator

import click

from hbase_schema.rows import HASH_BYTES, ITEMS, Row, ids_in, unpack
from tinyrec.readers.spreadsheets import FORMULA
from tinyrec.storage.stores.errors import DamagedGenerationError
from tinyrec.storage.stores.lifecycle import check_count
from tinyrec.storage.stores.store import GenerationReader
from tinyrec_app.cli.inspect import open_live
from tinyrec_app.cli.output import ProgressDisplay, note
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import store_option

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_MAY_NEED_CARE = re.compile(rb'[",\r\n]|\0[-+=@\t]')
_ROWS_AT_ONCE = 200


@click.command()
@store_option
@option("--raw", is_flag=True, help="Write every id as it is, even one that looks like a formula.")
def export(store_url: str, raw: bool) -> None:
    """Write every stored neighbour as CSV, to standard output.

    The columns are shopid, itemid, other_shopid, other_itemid and degree. An id that a spreadsheet
    would run as a formula gets a ' in front, unless --raw is given.
    """
    snapshot = open_live(store_url)
    keys = sorted(snapshot.reader.keys(ITEMS), key=lambda key: key[HASH_BYTES:])
    check_count(snapshot.generation, ITEMS, len(keys))
    guarded = False

    def cell(text: str) -> str:
        nonlocal guarded
        if not raw and FORMULA.match(text):
            text, guarded = f"'{text}", True
        return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text

    with ProgressDisplay() as progress:
        if shows_progress := sys.stderr.isatty() and not sys.stdout.isatty():
            progress.begin("Exporting", snapshot.generation.rows[ITEMS])
        sys.stdout.buffer.write(b"shopid,itemid,other_shopid,other_itemid,degree\n")
        for key, head, tail in _rows_of(snapshot.reader, keys):
            packed = head + tail
            spell = cell if _MAY_NEED_CARE.search(packed) else str
            own = ",".join(map(cell, ids_in(key)))
            lines = [f"{own},{spell(s)},{spell(i)},{degree}\n" for s, i, degree in unpack(packed)]
            sys.stdout.buffer.write("".join(lines).encode())
            if shows_progress:
                progress.advance(1)
    sys.stdout.flush()
    if guarded:
        note("Ids that look like formulas got a ' in front. --raw leaves them as they are.")


def _rows_of(reader: GenerationReader, keys: list[bytes]) -> Iterator[Row]:
    for first in range(0, len(keys), _ROWS_AT_ONCE):
        for row in reader.rows(ITEMS, keys[first : first + _ROWS_AT_ONCE]):
            if row is None:
                raise DamagedGenerationError(
                    "the live generation is damaged: it lists a row that it lacks"
                )
            yield row
