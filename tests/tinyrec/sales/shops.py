"""Put sales and catalogs into a database, and see what it holds."""

import csv
import re
from collections import Counter
from contextlib import closing, contextmanager

import sqlalchemy as sa

from tests.tinyrec.sales.brute_force import Sale
from tinyrec.catalog.file_loads import load_categories
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.layouts import ReadOptions
from tinyrec.sales import ledger, recording
from tinyrec.sales.families import OnConflict
from tinyrec.sales.file_loads import load_sales
from tinyrec.storage.database import load_log
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.past_loads import read_loads
from tinyrec.storage.database.urls import parse_url

NOON = 1_700_049_600
_IN_POSTGRESQL = {
    "`": '"',
    r"\bx'(\w*)'": r"decode('\1', 'hex')",
    r"\bTIMESTAMP\b": "timestamptz",
    r"\bDATETIME\b": "timestamp",
    r"\bBINARY\(\d+\)": "bytea",
    r"\bINT AUTO_INCREMENT\b": "serial",
}


def opened(url):
    return closing(Database(parse_url(url)))


def write_rows(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_sales(path, sales):
    return write_rows(path, Sale._fields, sales)


def load(url, *paths, max_bad=0.05, conflicts="keep", options=None, **columns):
    files = GivenFiles(
        list(map(str, paths)), ReadOptions(columns=columns, **options or {}), max_bad
    )
    with opened(url) as database:
        return load_sales(files, database, on_conflict=OnConflict(conflicts))


def undo(url, load_id):
    with opened(url) as database:
        one = read_loads(database, since=load_id)[-1]
        return load_log.undo(database, one, recording.revert, 2, lambda _: lambda _: None)


def net(url):
    """Units by (seconds, item), where those are not 0."""
    units = Counter()
    for seconds, _, item, quantity in stored(url):
        units[seconds, item] += quantity
    return {key: count for key, count in units.items() if count}


def sold(url):
    """Units by item, where those are not 0."""
    units = Counter()
    for (_, item), quantity in net(url).items():
        units[item] += quantity
    return {item: count for item, count in units.items() if count}


def catalog(url, folder, placed=None, parents=None, replace=False):
    def write(name, header, lists):
        rows = [(key, value) for key, values in lists.items() for value in values or [""]]
        return str(write_rows(folder / name, header, rows))

    files = GivenFiles([write("catalog.csv", ["item", "category"], placed)] if placed else [])
    tree = GivenFiles([write("tree.csv", ["category", "parent"], parents)] if parents else [])
    with opened(url) as database:
        return load_categories(files, tree, replace, 0, database)


def stored(url):
    """Sorted (seconds, shop, item, quantity) tuples."""
    with opened(url) as database, database.reading() as connection:
        rows = [
            row for some in ledger.read_blocks(connection, sa.true()) for row in some.to_pylist()
        ]
    return sorted((60 * row["minute"], row["shop"], row["item"], row["quantity"]) for row in rows)


def as_stored(sales):
    return sorted((sale.time // 60 * 60, sale.shop, sale.item, sale.quantity) for sale in sales)


@contextmanager
def transaction(url):
    """Gives a function that runs a statement, which is written as for MySQL."""
    with opened(url) as database, database.writing() as connection:
        if database.schema:  # so that new tables are the shop's
            connection.exec_driver_sql(f'SET LOCAL search_path = public, "{database.schema}"')
            connection.exec_driver_sql("SET LOCAL TimeZone = 'UTC'")

        def run(statement, rows=None):
            for ours, theirs in _IN_POSTGRESQL.items() if database.schema else ():
                statement = re.sub(ours, theirs, statement)
            return connection.execute(sa.text(statement), rows)

        yield run


def execute(url, *statements, rows=None):
    with transaction(url) as run:
        for statement in statements:
            run(statement, rows)
