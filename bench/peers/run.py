"""Run a DuckDB peer: `run.py plain|tuned LOG`. It writes its lists as Parquet where it runs."""

import sys
from pathlib import Path

import duckdb

if __name__ == "__main__":
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute("SET VARIABLE log = ?", [sys.argv[2]])
        for name in ("clicks", sys.argv[1]):
            connection.execute(Path(__file__).with_name(f"{name}.sql").read_text())
