"""`tinyrec events follow`, on logs that rotate and on tables."""

import gzip
import json
import random
import shutil
from contextlib import closing

import pytest

from tests.tinyrec.events.pipeline import count, event, lines_of, raw_events, total
from tests.tinyrec.sales.shops import NOON, execute, opened
from tinyrec.events import log_follower
from tinyrec.events.log.addresses import open_log
from tinyrec.events.log_follower import FileFollower
from tinyrec.events.table_follower import EventTable, TableFollower
from tinyrec.readers.event_fields import EventReader
from tinyrec.storage.database.errors import UnreachableError


class Flaky:
    """A log whose appends sometimes fail, before or after they are stored."""

    def __init__(self, database, pick):
        self._log, self._pick = open_log(database, None), pick

    def append(self, records):
        if (luck := self._pick.random()) > 0.1:
            self._log.append(records)
        if luck < 0.2:
            raise UnreachableError


def pull(follower):
    while True:
        try:
            return list(follower.pull())
        except UnreachableError:
            continue


@pytest.mark.parametrize("seed", range(5))
def test_each_line_counts_once_through_any_rotation_restart_and_failure(
    tmp_path, seed, monkeypatch
):
    monkeypatch.setattr(log_follower, "_BYTES_AT_ONCE", 300)
    monkeypatch.setattr(log_follower, "_SAMPLE_BYTES", 100)
    url, path, pick = f"sqlite:///{tmp_path}/db", tmp_path / "a[1].log", random.Random(seed)
    written, rotated, rest = 0, 0, b""
    with opened(url) as database:

        def start():
            return FileFollower([str(path)], database, Flaky(database, pick), EventReader())

        follower = start()
        for _ in range(60):
            # With no ids, and alike within a file, so that only their numbering tells them apart.
            some = [{"type": "view", "time": NOON + rotated}] * pick.randint(1, 9)
            text, written = rest + lines_of(some), written + len(some)
            step = pick.choice(["pull"] * 4 + ["restart", "rename", "copy", "compress"])
            cut = len(text) - (pick.randrange(9) if step in ("pull", "restart") else 0)
            with path.open("ab") as file:
                file.write(text[:cut])
            rest = text[cut:]
            if step == "pull":
                assert not any(pulled.complaints for pulled in pull(follower))
            elif step == "restart":
                follower.close()
                follower = start()
            elif step == "rename":
                path.rename(f"{path}.{(rotated := rotated + 1)}")
            elif step == "copy":
                shutil.copy(path, f"{path}-{(rotated := rotated + 1)}")
                path.write_bytes(b"")
            else:
                with gzip.open(f"{path}.{(rotated := rotated + 1)}.gz", "wb") as file:
                    file.write(path.read_bytes())
                path.unlink()
        with path.open("ab") as file:
            file.write(rest)
        pull(follower)
        follower.close()
        with closing(start()) as again:
            assert sum(pulled.added for pulled in pull(again)) == 0
    count(url)
    assert total(url, "views") == [written]


def test_a_log_that_is_deleted_is_read_to_its_end_and_bad_lines_are_named(tmp_path):
    url, path = f"sqlite:///{tmp_path}/db", tmp_path / "log"
    with opened(url) as database, path.open("wb", buffering=0) as file:
        follower = FileFollower([str(path)], database, open_log(database, None), EventReader())
        file.write(lines_of([event("1")]))
        pull(follower)
        file.write(b"x" * (5 << 20) + b"\n" + lines_of([event("2", "wish"), event("3")]))
        path.unlink()
        complaints = [text for pulled in pull(follower) for text in pulled.complaints]
    assert [text.split(" is ")[0] for text in complaints] == [
        f"Skipped {path}:2: line",
        f"Skipped {path}:3: type",
    ]
    count(url)
    assert sorted(one["id"] for one in raw_events(url)) == ["1", "3"]


def test_a_followed_file_is_known_to_a_load(tinyrec, tmp_path):
    (tmp_path / "log").write_bytes(lines_of([{"type": "view", "time": NOON}] * 2))
    assert "to count: 2." in tinyrec("events", "follow", "log", "--once").stdout
    assert "2  waiting" in tinyrec("events", "status").stdout
    tinyrec("events", "work", "--once")
    assert "added: 0. Known already: 2." in tinyrec("events", "load", "log").stdout
    (tmp_path / "odd").write_text('{"type": "view", "at": 9}\n')
    assert "Check --columns" in tinyrec("events", "follow", "odd", "--once").stderr
    assert (
        "to count: 1." in tinyrec("events", "follow", "odd", "--once", "--columns=time=at").stdout
    )
    assert "no such file" in tinyrec("events", "follow", "other", "--once", status=1).stderr


def test_tables_with_the_same_ids_are_followed_and_a_late_row_is_caught(new_database):
    shop, url, pick = new_database(), new_database(), random.Random(0)
    execute(
        shop,
        "CREATE TABLE app (id INT PRIMARY KEY, ts BIGINT, event TEXT, user_id INT, items TEXT)",
        "CREATE TABLE sold (id INT PRIMARY KEY, ts BIGINT, paid_at BIGINT, order_id INT, "
        "user_id INT, sku TEXT, amount DECIMAL(9, 2))",
        f"INSERT INTO sold VALUES (1, {NOON}, NULL, 7, 5, 'A', 19.90)",
        f"INSERT INTO sold VALUES (2, {NOON}, NULL, 7, 5, 'B', 1)",
    )
    readers = [
        ("app", EventReader()),
        ("sold", EventReader(fixed={"type": "order"})),
        ("sold", EventReader(fixed={"type": "payment"}, columns={"time": "paid_at"})),
    ]

    def click(number, time, item):
        row = {"id": number, "ts": time, "items": json.dumps([{"itemid": item}])}
        execute(shop, "INSERT INTO app VALUES (:id, :ts, 'click', 5, :items)", rows=row)

    def follow():
        with opened(shop) as source, opened(url) as database:
            for table, reader in readers:
                rows = EventTable(source, table, reader, None, None)
                pull(TableFollower(rows, database, Flaky(database, pick), reader, 60, 0))
        count(url)
        return list(map(str, total(url, "clicks", "orders", "payments", "revenue")))

    click(2, NOON - 10, "A")
    assert follow() == ["1", "1", "0", "0"]
    click(1, NOON - 50, "B")
    execute(shop, f"UPDATE sold SET paid_at = {NOON + 900} WHERE id = 1")
    assert follow() == follow() == ["2", "2", "1", "19.9"]
