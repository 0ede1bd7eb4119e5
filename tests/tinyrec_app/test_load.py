"""A build's two halves, run apart."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.logs import dense_log, write_csv, write_tracking_log
from tests.processes import run
from tests.slow import on_release

RELEASED = sorted(Path(__file__).with_name("released").iterdir())


def _summary(done):
    return {k: v for k, v in json.loads(done.stdout).items() if k not in ("generation", "output")}


@pytest.mark.parametrize("runner", ["local", on_release("mrjob-local")])
def test_the_halves_make_what_the_whole_does(tmp_path, tinyrec, runner):
    build = ("build", write_csv(tmp_path / "log", dense_log(seed=8)), "--keep=all", "--json")
    written = tinyrec(*build, f"--runner={runner}", "--output=a b/rows")
    assert not (tmp_path / "tinyrec-data").exists()
    loaded, exported = tinyrec("load", "a b/rows", "--json"), tinyrec("export").stdout
    assert _summary(written) == _summary(loaded) == _summary(tinyrec(*build))
    assert exported == tinyrec("export").stdout
    first, second = json.loads(tinyrec("generations", "--json").stdout)["generations"]
    assert (first["settings"], first["rows"]) == (second["settings"], second["rows"])


@pytest.mark.parametrize("runner", ["inline", on_release("local")])
def test_the_job_runs_as_a_plain_mrjob_script(tmp_path, tinyrec, runner):
    (tmp_path / "logs").mkdir()
    write_tracking_log(tmp_path / "logs/a.jsonl", dense_log(seed=9))
    write_csv(tmp_path / "logs/b c.csv", dense_log(seed=10))
    tinyrec("build", "--write-job=job.pyz", "--window=600")
    options = ["--no-conf", f"--runner={runner}", "--num-cores=2", "--no-bootstrap-mrjob"]
    run(tmp_path, "job.pyz", "logs", "--output-dir=rows", *options, command=[sys.executable])
    loaded, exported = tinyrec("load", "rows", "--json"), tinyrec("export").stdout
    assert _summary(loaded) == _summary(tinyrec("build", "logs", "--window=600", "--json"))
    assert exported == tinyrec("export").stdout


@pytest.mark.parametrize("release", RELEASED, ids=lambda folder: folder.name)
def test_output_from_any_release_still_loads(tinyrec, example_log, release):
    """Each folder holds the worked example as one format wrote it. Never make them again."""
    loaded, exported = tinyrec("load", release, "--json"), tinyrec("export").stdout
    strategies = ",".join(_summary(loaded)["strategies"])
    built = tinyrec("build", example_log, f"--strategies={strategies}", "--json")
    assert _summary(loaded) | {"session": None} == _summary(built) | {"session": None}
    assert exported == tinyrec("export").stdout


def _edit(name, old, new):
    def edit(folder):
        path = next(path for path in sorted(folder.glob(name)) if old in path.read_bytes())
        path.write_bytes(path.read_bytes().replace(old, new, 1))

    return edit


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (_edit("part-*", b"end\titems\n", b""), "Copy it again"),
        (_edit("part-*", b"items\t", b"items "), "is damaged"),
        (_edit("part-*", b"items\t", b"other\t"), "is damaged"),
        (_edit("_report-*", b'"version":1', b'"version":2'), "later tinyrec"),
        (_edit("_report-*", b"}\n", b""), "is damaged"),
        (lambda folder: next(folder.glob("_report-*")).unlink(), "are missing"),
        (lambda folder: [path.unlink() for path in folder.glob("_*")], "not a finished job"),
        (shutil.rmtree, "No such file"),
    ],
)
def test_output_that_is_not_whole_changes_nothing(tmp_path, tinyrec, damage, cause):
    damage(shutil.copytree(RELEASED[0], tmp_path / "rows"))
    assert cause in tinyrec("load", "rows", status=1).stderr
    assert json.loads(tinyrec("generations", "--json").stdout)["generations"] == []


def test_load_holds_to_min_share(tmp_path, tinyrec):
    tinyrec("build", write_csv(tmp_path / "log", dense_log(seed=8)))
    assert "--min-share" in tinyrec("load", RELEASED[0], "--min-share=0.5", status=1).stderr


def test_output_overwrites_nothing_and_a_failed_job_leaves_none(tmp_path, tinyrec, example_log):
    (tmp_path / "empty").mkdir()
    tinyrec("build", f"file://{example_log}", "--output=empty")
    assert "already exists" in tinyrec("build", example_log, "--output=empty", status=1).stderr
    tinyrec("load", "empty")
    tinyrec("build", example_log, "--click=buy", "--output=new", status=1)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hdfs:///logs"], "only --runner hadoop"),
        (["example.jsonl", "--output=hdfs:///rows"], "only --runner hadoop"),
        (["example.jsonl", "--runner=hadoop"], "tinyrec cluster up"),
    ],
)
def test_hadoop_is_asked_for_by_name(tmp_path, tinyrec, example_log, arguments, cause):
    assert cause in tinyrec("build", *arguments, status=1, env={"PATH": str(tmp_path)}).stderr
