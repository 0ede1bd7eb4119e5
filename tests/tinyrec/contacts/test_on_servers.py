"""Contacts on real Hadoop, HBase and MariaDB."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from tests.processes import eventually, run, serving
from tests.tinyrec.contacts.brute_force import BruteForce
from tests.tinyrec.contacts.streams import (
    USERS,
    as_text,
    dense_stream,
    queries,
    tweet,
    write_stream,
)
from tests.tinyrec.contacts.system import build, q2, stored_pages

pytestmark = pytest.mark.servers


@pytest.mark.release
def test_both_runners_and_all_three_stores_give_the_same_bytes(
    tmp_path, cluster, mariadb, store_url
):
    users = [*USERS, *range(100, 160)]
    records = dense_stream(6, 3000, users)
    records += [tweet(n, 10**6 + n, "é\\\n" * 200, reply=7) for n in range(2000, 2700)]
    (folder := tmp_path / "my tweets").mkdir()
    write_stream(folder / "a", records[:2000])
    (folder / "b.gz").write_bytes(gzip.compress(as_text(records[2000:]).encode()))
    builds = [
        (store_url, "--runner=local"),
        (cluster.new_store(), "--runner=hadoop", "--reducers=3"),
        (mariadb.new_database(), "--runner=local"),
    ]
    expected, asked = BruteForce(as_text(records), exclude_top=1), queries(6, 1000, users)
    bodies, results = [expected.q2(**query) for query in asked], []
    for store, *options in builds:
        command = ("contacts", "build", folder, f"--store={store}", "--exclude-top=1", "--json")
        done = run(tmp_path, *command, *options, env=cluster.env)
        assert ("Writing HFiles" in done.stderr) == store.startswith("hbase")
        results.append((json.loads(done.stdout) | {"generation": ""}, stored_pages(store)))
        options = ("mixer", f"--store={store}", "--cache=0", "--deadline=20")
        with serving(tmp_path, *options) as server, ThreadPoolExecutor(8) as pool:
            asking = [pool.submit(q2, server, **query) for query in asked]
            assert [reply.result() for reply in asking] == bodies
    assert results[0] == results[1] == results[2]
    assert len(results[0][1]) > len(expected.between)  # so some user has several pages


def test_cached_contacts_outlast_the_store_and_the_rest_come_back_with_it(tmp_path, mariadb):
    store = mariadb.new_database()
    build(store, write_stream(tmp_path / "tweets", [tweet(1, 1, reply=2)]))
    seen, unseen = ({"user_id": n, "type": "both", "phrase": "a", "hashtag": "b"} for n in (1, 2))
    with serving(tmp_path, f"--store={store}") as server:
        body = q2(server, **seen)
        with mariadb.away():
            assert server.get(f"/q2?{urlencode(unseen)}")[0] == 503
            eventually(lambda: "contacts" in str(server.get("/readyz")))
            assert q2(server, **seen) == body
        eventually(lambda: server.get("/readyz")[0] == 200)
        assert b"user1" in q2(server, **unseen)
        assert "s3cr" not in server.output
