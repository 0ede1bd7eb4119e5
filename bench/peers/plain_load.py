"""Copy a CSV file of sales into a SQLite table that has their key, checking nothing."""

import csv
import sqlite3
import sys
from contextlib import closing
from pathlib import Path


def main() -> None:
    with Path(sys.argv[1]).open() as file, closing(sqlite3.connect(sys.argv[2])) as database:
        rows = csv.reader(file)
        database.execute(
            f"CREATE TABLE sales ({', '.join(next(rows))}, UNIQUE (id, shopid, itemid))"
        )
        database.executemany("INSERT OR IGNORE INTO sales VALUES (?, ?, ?, ?, ?)", rows)
        database.commit()


if __name__ == "__main__":
    main()
