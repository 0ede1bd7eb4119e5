"""Hadoop streaming, the bulk load, Thrift, gRPC and HTTP, on real servers."""

import gzip
import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest

from hbase_schema.layout import cells, checksums, printable_key
from tests.brute_force import BruteForce
from tests.jobs import degree_rows
from tests.logs import WORKED_EXAMPLE, dense_log, write_csv, write_tracking_log
from tests.mixer.strategies.shops import (
    THEMED_QUERIES,
    themed_shop,
    write_events,
    write_themed_items,
)
from tests.processes import TINYREC, eventually, is_gone, run, serving
from tests.tinyrec_app.answers import assert_same_strategies, assert_serves, write_mixed_logs
from tinyrec.storage.stores.hbase_gateway import Gateway
from tinyrec_app.cli.inspect import open_live

pytestmark = pytest.mark.servers
ON_HADOOP = ("--runner=hadoop", "--reducers=3")
MANUAL = Path(__file__).parents[2] / "docs/cluster.md"


@pytest.fixture
def store(cluster):
    return cluster.new_store()


@pytest.fixture
def tinyrec(tmp_path, cluster, store):
    return partial(run, tmp_path, env=cluster.env | {"TINYREC_STORE": store})


def _built(done):
    summary = json.loads(done.stdout)
    return summary.pop("generation"), summary


def test_the_worked_example_from_log_to_shell_and_http(
    tmp_path, cluster, store, tinyrec, example_log
):
    done = tinyrec("build", example_log, *ON_HADOOP, "--json")
    assert "Writing HFiles" in done.stderr
    assert_serves(tmp_path, store, WORKED_EXAMPLE)

    table = f"{store.rpartition('/')[2]}.clicks.{_built(done)[0]}.items"
    said = cluster.shell(
        f"scan '{table}', {{ROWPREFIXFILTER => 'f3dd:3:A', COLUMNS => 'r'}}\n"
        f"describe '{table}'\nget_splits '{table}'\n"
    )
    assert re.findall(r"column=r:\d+:\d+:3:(\w), .*value=(\d+)", said) == [("D", "2"), ("B", "1")]
    families = re.findall(r"\{NAME => '[pr]'.*", said)
    assert len(families) == 2
    for family in families:
        assert " VERSIONS => '1'" in family
        assert "BLOOMFILTER => 'ROW'" in family
        assert re.search("DATA_BLOCK_ENCODING => '(FAST_DIFF|ROW_INDEX_V1)'", family)
    assert "8000" in said.partition("splits")[2]


@pytest.mark.release
def test_the_learned_lists_are_those_of_one_machine(tmp_path, store, tinyrec):
    tinyrec("items", "load", write_themed_items(tmp_path / "items.csv"))
    build = ("build", write_events(tmp_path / "log", log := themed_shop(seed=4)), "--json")
    done = tinyrec(*build, *ON_HADOOP)
    assert "Writing HFiles" in done.stderr
    summary = _built(done)[1]
    assert summary == _built(tinyrec(*build, "--store=sqlite:///local.db"))[1]
    assert summary["lessons"]["new_products"]
    stores = open_live(store), open_live(f"sqlite:///{tmp_path}/local.db")
    for table in stores[1].generation.rows:
        keys = sorted(stores[1].reader.keys(table))
        assert sorted(stores[0].reader.keys(table)) == keys != []
        assert stores[0].reader.heads(table, keys) == stores[1].reader.heads(table, keys)
    assert_same_strategies(tmp_path, store, "sqlite:///local.db", log, THEMED_QUERIES)


@pytest.mark.release
def test_awkward_ids_in_every_kind_of_file_equal_brute_force(tmp_path, cluster, store, tinyrec):
    log = write_mixed_logs(tmp_path / "my logs")
    build = ("build", f"file://{tmp_path}/my logs", "--keep=all", "--days=1", "--json")
    generation, summary = _built(tinyrec(*build, *ON_HADOOP, "--spill-dir=a [b], c"))
    assert summary["bad"]
    assert summary == _built(tinyrec(*build, "--store=sqlite:///local.db"))[1]
    assert_serves(tmp_path, store, log, days=1)
    assert_same_strategies(tmp_path, store, "sqlite:///local.db", log)

    # The Java loader writes the very cells that Python defines.
    host, port, prefix = re.split("[:/]", store.removeprefix("hbase://"))
    local = open_live(f"sqlite:///{tmp_path}/local.db").reader
    assert degree_rows({t: _rows(local, t) for t in ("items", "users")}) == BruteForce(
        log, days=1
    ).rows(keep=None)
    for table in ("items", "users", "transitions", "popular"):
        define = cells if table in ("items", "users") else lambda row: {"p:head": row.head}
        name = f"{prefix}.clicks.{generation}.{table}"
        found = Gateway(host, int(port)).call(lambda h, name=name: dict(h.table(name).scan()))
        assert found == {
            printable_key(row.key).encode(): {k.encode(): v for k, v in define(row).items()}
            | {b"p:sum": checksums(row)}
            for row in _rows(local, table).values()
        }


def _rows(reader, table):
    return {key: reader.row(table, key) for key in reader.keys(table)}


def _run_from_manual(heading, cluster, folder):
    script = re.search(rf"{heading}\n.*?```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    small_splits = "-Dmapreduce.job.maps=4"
    script = re.sub(r"(-files job\.pyz|--runner hadoop)", rf"\1 {small_splits}", script, count=1)
    path = f"{Path(sys.executable).parent}:{cluster.env['PATH']}"
    places = [f"PATH={path}", f"LOGS=file://{folder}/logs", f"OUT=file://{folder}/out"]
    places += [f"PYTHON={sys.executable}", "TINYREC_STORE=sqlite:///manual.db"]
    cluster.call("env", *places, "sh", "-ec", script, cwd=folder)


@pytest.mark.parametrize("heading", ["As an mrjob script", "With hadoop jar"])
@pytest.mark.release
def test_the_manuals_commands_work_wherever_hadoop_cuts(tmp_path, cluster, tinyrec, heading):
    write_mixed_logs(tmp_path / "logs")
    _run_from_manual(heading, cluster, tmp_path)
    assert len(list(tmp_path.glob("out/rows/_report-*"))) == 3  # no reducer was idle
    tinyrec("build", "logs", "--timezone=Asia/Singapore", "--store=sqlite:///local.db")
    results = [
        (
            json.loads(tinyrec("generations", "--json", store).stdout)["generations"][0]["summary"],
            tinyrec("export", store).stdout,
        )
        for store in ("--store=sqlite:///manual.db", "--store=sqlite:///local.db")
    ]
    assert results[0] == results[1]


@pytest.mark.parametrize("fault", ["bad records", "cut short", "no packages", "no python"])
@pytest.mark.release
def test_a_failed_job_says_why_and_leaves_nothing(tmp_path, cluster, store, tinyrec, fault):
    text = write_tracking_log(tmp_path / "log", dense_log(seed=0)).read_bytes()
    (tmp_path / "log.gz").write_bytes(gzip.compress(text)[:-100])
    (tmp_path / "bad").write_bytes(text + b"{broken\n" * 300)
    (tmp_path / "bare").write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"')
    (tmp_path / "bare").chmod(0o755)
    arguments, cause = {
        "bad records": (["bad"], r"300 of 4,300 .* --max-bad 5%:\n.*\n.*/bad:4001"),
        "cut short": (["log.gz"], r"Error: /.*/log\.gz: the compressed file is cut short"),
        "no packages": (["log", f"--task-python={tmp_path}/bare"], "No module named .*--task-pa"),
        "no python": (["log", "--task-python=/no/python"], "Cannot run program .*/no/python"),
    }[fault]
    error = tinyrec("build", *arguments, *ON_HADOOP, "--spill-dir=spill", status=1).stderr
    assert re.search(cause, error), error
    assert len(cluster.tables(store)) == 1  # the catalog
    assert list((tmp_path / "spill").iterdir()) == []


@pytest.mark.release
def test_a_second_day_takes_over_with_no_failed_request_and_nothing_left(tmp_path, store, tinyrec):
    first = dense_log(seed=12)
    second = [c if c.item == "7" else c._replace(item=f"new {c.item}") for c in dense_log(seed=13)]
    queries = [{"itemid": "7", "shopid": "1"}, {"userid": "ü"}]
    answers = [[BruteForce(log).recommend(**q) for q in queries] for log in (first, second)]
    tinyrec("build", write_csv(tmp_path / "first", first))
    done = threading.Event()

    def keep_asking(which):
        days = []
        while not done.wait(0.005) and len(days) < 50_000:
            reply = server.recommend(**queries[which])
            days.append([answers[0][which], answers[1][which]].index(reply))
        return days

    options = (f"--store={store}", "--cache=0", "--deadline=20")
    with serving(tmp_path, *options) as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking, which) for which in (0, 1)]
        try:
            tinyrec("build", write_csv(tmp_path / "second", second), *ON_HADOOP)
            eventually(lambda: [server.recommend(**query) for query in queries] == answers[1])
            done.wait(0.5)
        finally:
            done.set()
        for days in (client.result() for client in clients):
            assert (days[0], days[-1], days) == (0, 1, sorted(days))
        others = {line.split(",")[3] for line in tinyrec("export").stdout.splitlines()[1:]}
        assert all(other == "7" or other.startswith(("new ", '"new ')) for other in others)
        tinyrec("rollback")
        eventually(lambda: [server.recommend(**query) for query in queries] == answers[0])


@pytest.mark.parametrize(
    ("stage", "stop"), [("Writing HFiles", signal.SIGKILL), ("Counting degrees", signal.SIGTERM)]
)
@pytest.mark.release
def test_a_killed_build_leaves_the_live_one_and_the_next_tidies_up(
    tmp_path, cluster, store, tinyrec, example_log, stage, stop
):
    tinyrec("build", example_log, "--puts", "--strategies=degree")
    tables, exported = cluster.tables(store), tinyrec("export").stdout
    log = write_csv(tmp_path / "log", dense_log(seed=14))
    command = [*TINYREC, "build", log, f"--store={store}", *ON_HADOOP, "--spill-dir=spill"]
    pipes = {"stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, cwd=tmp_path, env=cluster.env, **pipes) as build:
        next(line for line in build.stderr if line.startswith(stage))
        java = eventually(build.children)
        build.send_signal(stop)
        assert "Traceback" not in build.communicate()[1]
    eventually(lambda: all(map(is_gone, java)))
    assert len(cluster.tables(store)) == len(tables) + 9 * (stop == signal.SIGKILL)
    assert tinyrec("export").stdout == exported

    generation, _ = _built(
        tinyrec("build", example_log, "--json", "--spill-dir=spill", "--strategies=degree")
    )
    assert [name for name in cluster.tables(store) if generation not in name] == tables
    staging = cluster.home / f"data/hbase-staging/{store.rpartition('/')[2]}.clicks"
    assert [*staging.iterdir(), *(tmp_path / "spill").iterdir()] == []


@pytest.mark.release
def test_a_bulk_load_that_comes_out_short_does_not_go_live(tmp_path, cluster, store, tinyrec):
    tinyrec("build", write_tracking_log(tmp_path / "log", WORKED_EXAMPLE), "--output=rows")
    part = tmp_path / "rows/part-00000"
    keys = re.findall(r"items\t(\S+)", part.read_text())
    part.write_text(part.read_text().replace(keys[1], keys[0]))
    assert "checksum" in tinyrec("load", "rows", status=1).stderr
    report = tmp_path / "rows/_report-00000"
    report.write_text(re.sub(r',"checksum":\d+', "", report.read_text()))
    assert "'items': 2" in tinyrec("load", "rows", status=1).stderr
    assert len(cluster.tables(store)) == 1


def test_with_no_hbase_command_rows_go_in_as_puts(tmp_path, store, example_log):
    done = run(tmp_path, "build", example_log, f"--store={store}", env={"PATH": str(tmp_path)})
    assert "no `hbase` on PATH" in done.stderr
    assert "batched puts" in done.stderr
    assert_serves(tmp_path, store, WORKED_EXAMPLE)


@pytest.mark.release
def test_a_log_with_no_pairs_loads_an_empty_table(tmp_path, store, tinyrec):
    tinyrec(
        "build", write_csv(tmp_path / "log", WORKED_EXAMPLE[:1]), "--runner=hadoop", "--min-share=0"
    )
    assert_serves(tmp_path, store, WORKED_EXAMPLE[:1])


@pytest.mark.release
def test_a_real_log_exports_the_same_by_both_runners_from_both_stores(tinyrec):
    log = Path(os.environ.get("PUBLIC_DATA", "public-data")).absolute() / "bol-clicks/train.txt"
    if not log.exists():
        pytest.skip(f"{log} is not there")
    exports = []
    for runner in ("--runner=local", "--runner=hadoop"):
        for store in ([], ["--store=sqlite:///store.db"]):
            tinyrec("build", log, runner, *store)
            exports.append(tinyrec("export", *store).stdout)
    assert len(set(exports)) == 1
    assert exports[0].count("\n") > 100_000
