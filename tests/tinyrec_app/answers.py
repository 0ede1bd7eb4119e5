"""Logs of every kind, and a check that a store serves what brute force makes of them."""

import bz2
import gzip

import pyarrow as pa
import pyarrow.parquet

from tests.brute_force import BruteForce
from tests.logs import dense_log, write_csv, write_tracking_log
from tests.mixer.strategies.system import strategy_queries
from tests.processes import serving


def write_mixed_logs(folder):
    """Return the clicks in them. One line is bad, and the hidden files must not be read."""
    (folder / "older").mkdir(parents=True)
    logs = [dense_log(seed, clicks) for seed, clicks in enumerate([12_000, 900, 800, 700, 600])]
    logs[1] = [click._replace(item=f"two\nlines{click.item}") for click in logs[1]]
    with write_tracking_log(folder / "day [1], é.jsonl", logs[0]).open("a") as file:
        file.write("{broken\n")
    write_csv(folder / "older/a b.csv", logs[1])
    for log, name, compress in [(logs[2], "c.gz", gzip.compress), (logs[3], "d.bz2", bz2.compress)]:
        path = write_tracking_log(folder / name, log)
        path.write_bytes(compress(path.read_bytes()))
    table = pa.Table.from_pylist([click._asdict() for click in logs[4]])
    pyarrow.parquet.write_table(table, folder / "e.parquet")
    (folder / "empty").touch()
    (folder / "_notes").write_text("not a log")
    write_tracking_log(folder / "f.jsonl._COPYING_", dense_log(seed=9, clicks=500))
    return [click for log in logs for click in log]


def assert_serves(folder, store, log, command=None, **rules):
    expected = BruteForce(log, **rules)
    queries = [{"itemid": item, "shopid": shop} for shop, item in {c[1:3] for c in log}]
    queries += [{"userid": user} for user in {click.user for click in log}]
    queries += [{"itemid": c.item, "shopid": c.shop, "userid": c.user} for c in log[:30]]
    queries += [{"userid": "') OR KeyOnlyFilter('"}, {"itemid": "b", "shopid": "1:a"}]
    options = (f"--store={store}", "--deadline=20")
    with serving(folder, *options, command=command and (*command, "serve")) as server:
        for query in queries:
            assert server.recommend(**query) == expected.recommend(**query)


def assert_same_strategies(folder, store, other_store, log, more=()):
    queries, replies = [*strategy_queries(log), *more], []
    for url in (store, other_store):
        with serving(folder, f"--store={url}", "--deadline=20") as server:
            replies.append([server.recommend(**query) for query in queries])
    assert replies[0] == replies[1]
    assert all(reply["items"] for reply in replies[0][len(queries) - len(more) :])
    assert sum(len(reply["items"]) > 5 for reply in replies[0]) > len(queries) / 2
