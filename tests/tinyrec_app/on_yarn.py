"""The part of the YARN test that runs inside its network namespace."""

import json
import sys
from functools import partial
from pathlib import Path

import psutil

from tests import clusters
from tests.processes import eventually, is_gone, run
from tests.tinyrec_app.answers import assert_serves, write_mixed_logs

# With -S there are no installed packages, so a task has only what the job ships. The first try of
# each step's first mapper and reducer does all its work, and then fails.
_TASK_PYTHON = """#!/bin/sh
{python} -S "$@" || exit
case $mapreduce_task_attempt_id in *_000000_0) exit 1 ;; esac
"""
_TASK_JVM = f"{clusters.QUICK_JVM} -XX:+UseSerialGC"


def main(folder):
    installed = [folder / "env/bin/tinyrec"]
    python = folder / "task-python"
    python.write_text(_TASK_PYTHON.format(python=folder / "env/bin/python"))
    python.chmod(0o755)
    log = write_mixed_logs(folder / "logs")
    with clusters.running(folder / "cluster", "--mode=yarn", command=installed) as cluster:
        tinyrec = partial(run, folder, env=cluster.env, command=installed)
        cluster.call("hadoop", "fs", "-put", "logs", "packages.tar", "/", cwd=folder)
        on_yarn = ["--runner=hadoop", "--reducers=2", f"--task-python={python}"]
        on_yarn += [f"--jobconf=mapreduce.{t}.java.opts={_TASK_JVM}" for t in ("map", "reduce")]
        on_yarn += [f"--jobconf=yarn.app.mapreduce.am.command-opts=-Xmx512m {_TASK_JVM}"]

        once = ["--jobconf=mapreduce.map.maxattempts=1", "--jobconf=mapreduce.job.maps=1"]
        error = tinyrec("build", "hdfs:///logs/c.gz", *on_yarn, *once, status=1).stderr
        assert "No module named" in error, error

        on_yarn += ["--task-packages=hdfs:///packages.tar"]
        done = tinyrec("build", "hdfs:///logs", "hdfs:///logs/*.gz", *on_yarn, "--json")
        assert "Columns of a b.csv" in done.stderr, done.stderr
        assert_serves(folder, cluster.url, log, installed)

        local = tinyrec("build", "logs", "--json", "--store=sqlite:///local.db").stdout
        local = local.replace(str(folder), cluster.call("hadoop", "fs", "-df").split()[5])
        on_yarn, locally = (json.loads(text) | {"generation": 0} for text in (done.stdout, local))
        assert on_yarn == locally, f"{on_yarn}\n{locally}"
        left = cluster.call("hadoop", "fs", "-ls", "-R", "/user", "/hbase-staging")
        assert not [line for line in left.splitlines() if line.startswith("-")], left
        started = list(map(psutil.Process, cluster.pids.values()))
        started += [child for daemon in started for child in daemon.children(recursive=True)]
    eventually(lambda: all(map(is_gone, started)), 2)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
