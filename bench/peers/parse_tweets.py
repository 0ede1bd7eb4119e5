"""Only parse a file of tweets, on every core: `parse_tweets.py msgspec|duckdb FILE`.

Each takes out the fields that the contact job uses, and keeps nothing. It passes over bad lines.
"""

import os
import sys
from multiprocessing import get_context
from pathlib import Path

from tinyrec.readers.tweet_records import decode

_USER = "STRUCT(id UBIGINT, id_str UBIGINT, screen_name TEXT, description TEXT)"
_COLUMNS = {
    **dict.fromkeys(["id", "id_str", "in_reply_to_user_id", "in_reply_to_user_id_str"], "UBIGINT"),
    **dict.fromkeys(["created_at", "text", "lang"], "TEXT"),
    "user": _USER,
    "retweeted_status": f"STRUCT(user {_USER})",
    "entities": "STRUCT(hashtags STRUCT(text TEXT)[])",
}


def with_msgspec(path: Path) -> int:
    cores, size = len(os.sched_getaffinity(0)), path.stat().st_size
    spans = [(path, size * n // cores, size * (n + 1) // cores) for n in range(cores)]
    with get_context("fork").Pool(cores) as pool:
        return sum(pool.starmap(_parse, spans))


def with_duckdb(path: Path) -> int:
    import duckdb

    tweets = duckdb.execute(
        "FROM read_ndjson($path, columns = $columns, ignore_errors = true) "
        "SELECT count(COLUMNS(*))",
        {"path": str(path), "columns": _COLUMNS},
    )
    return int(tweets.fetchall()[0][0])


def _parse(path: Path, start: int, end: int) -> int:
    parsed = 0
    with path.open("rb", buffering=256 << 10) as file:
        file.seek(start)
        position = start + len(file.readline()) if start else 0
        for line in file:
            if position > end:
                break
            position += len(line)
            try:
                parsed += decode(line).id is not None
            except ValueError:
                continue
    return parsed


if __name__ == "__main__":
    print({"msgspec": with_msgspec, "duckdb": with_duckdb}[sys.argv[1]](Path(sys.argv[2])))
