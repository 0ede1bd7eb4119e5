"""`tinyrec build` as a process."""

import csv
import io
import json
import signal
import subprocess

import psutil
import pytest

from mapreduce.budget import usable_cores
from tests.brute_force import BruteForce
from tests.logs import WORKED_EXAMPLE, dense_log, write_csv
from tests.processes import ENVIRONMENT, TINYREC, eventually, is_gone, run
from tests.slow import on_release


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    run(folder, "generate", "day.jsonl", "--lines=300000")
    return folder / "day.jsonl"


def _start_build(folder, log):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen(
        [*TINYREC, "build", log, "--strategies=session"], cwd=folder, env=ENVIRONMENT, **pipes
    )


def _files(folder):
    return sorted(path.name for path in (folder / "tinyrec-data").iterdir())


@pytest.mark.parametrize("options", [[], ["--memory=256MiB"], on_release(["--runner=mrjob-local"])])
def test_export_equals_brute_force(tmp_path, tinyrec, options):
    log = dense_log(seed=6, clicks=45_000, users=3000)
    tinyrec(
        "build", write_csv(tmp_path / "log", log), "--keep=all", "--strategies=degree", *options
    )
    header, *rows = csv.reader(io.StringIO(tinyrec("export", "--raw").stdout))
    assert header == ["shopid", "itemid", "other_shopid", "other_itemid", "degree"]
    expected = sorted(BruteForce(log).rows(keep=None)["items"].items())
    assert rows == [[*item, s, i, str(n)] for item, entries in expected for s, i, n in entries]


def test_the_summary_says_what_was_skipped_and_where(tinyrec, example_log):
    with example_log.open("a") as file:
        file.write('{"operation": 1}\n{"userid": 1, "time')
    assert "example.jsonl:9" in tinyrec("build", example_log, status=1).stderr
    done = tinyrec("build", example_log, "--max-bad=20%")
    assert "user=userid" in done.stderr
    for fact in (
        "9  records",
        "7  clicks",
        "3  pairs",
        "not a click",
        "cut short",
        ".jsonl:9",
        "#",
    ):
        assert fact in done.stdout


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", [], "next.csv: the input holds no records"),
        ("user,item,time\n", [], "holds no records"),
        ("user,item,time\n1,2,soon\n", [], "--max-bad"),
        ("user,item,time,event\n1,2,1633000100,ProductView\n", [], "'productview'"),
        ("user,item,time\n1,2,1633000100\n", ["--min-share=0.5"], "--min-share"),
    ],
)
def test_a_failed_build_changes_nothing(tmp_path, tinyrec, example_log, content, options, cause):
    tinyrec("build", example_log)
    before = _files(tmp_path), tinyrec("generations").stdout
    (tmp_path / "next.csv").write_text(content)
    assert cause in tinyrec("build", "next.csv", *options, status=1).stderr
    assert (_files(tmp_path), tinyrec("generations").stdout) == before


def test_files_that_disagree_about_shops_warn(tmp_path, tinyrec, example_log):
    (tmp_path / "odd.csv").write_text("user,store,item,time\n1,3,A,1633000100\n")
    assert "odd.csv has no shop column" in tinyrec("build", example_log, "odd.csv").stderr


def test_a_much_smaller_build_warns(tmp_path, tinyrec, example_log):
    tinyrec("build", example_log)
    few = write_csv(tmp_path / "few", WORKED_EXAMPLE[:2])
    assert "rollback" in tinyrec("build", few, "--min-share=0").stderr


@pytest.mark.parametrize(("newest", "warns"), [(0, True), (3, True), (4, False)])
def test_a_newest_day_under_half_the_usual_warns(tmp_path, tinyrec, newest, warns):
    next_day = [click._replace(time=click.time + 86_400) for click in WORKED_EXAMPLE[:newest]]
    log = write_csv(tmp_path / "log", WORKED_EXAMPLE + next_day)
    said = tinyrec("build", log, "--days=7", "--until=2021-10-01", "--timezone=America/Lima").stderr
    assert (f"2021-10-01, has {newest} clicks, and a usual day has 7." in said) == warns


def test_the_time_zone_hint_suggests_another_zone(tinyrec, example_log):
    assert "such as UTC" in tinyrec("build", example_log, "--timezone=Asia/Singapore").stderr


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, "a worker"])
def test_a_killed_build_leaves_the_live_one_and_no_litter(
    tmp_path, tinyrec, example_log, long_log, stop
):
    if stop == "a worker" and usable_cores() == 1:
        pytest.skip("with one core there are no workers")
    tinyrec("build", example_log)
    before = tinyrec("export").stdout
    with _start_build(tmp_path, long_log) as build:
        next(line for line in build.stderr if line.startswith("Reading"))
        workers = build.children()
        if stop == "a worker":
            workers[0].kill()
        else:
            build.send_signal(stop)
        assert "Traceback" not in build.communicate()[1]
    assert build.returncode != 0
    eventually(lambda: all(map(is_gone, workers)))
    assert tinyrec("export").stdout == before
    tinyrec("build", example_log)
    assert len(_files(tmp_path)) == 4  # the catalog, the lock and two generations


def test_builds_at_once_all_end_whole(tmp_path, tinyrec, long_log):
    builds = [_start_build(tmp_path, long_log) for _ in range(3)]
    errors = [build.communicate()[1] for build in builds]
    assert [build.returncode for build in builds] == [0, 0, 0], errors
    listed = json.loads(tinyrec("generations", "--json").stdout)["generations"]
    assert [g["replaced"] for g in listed] == [listed[1]["id"], listed[2]["id"], None]
    exported = tinyrec("export").stdout
    tinyrec("rollback")
    assert tinyrec("export").stdout == exported
