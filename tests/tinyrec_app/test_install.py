"""The project as installed outside its checkout. A plain `scripts/test` leaves these out."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import serving
from tinyrec.readers.progress import Unwatched
from tinyrec_app.cluster.artifacts import fetch_jars

ROOT = Path(__file__).parents[2]


def _install(folder, source):
    def call(*command):
        subprocess.run(command, cwd=folder, check=True)

    call(sys.executable, "-m", "venv", "env")
    pip = (folder / "env/bin/pip", "--quiet", "--disable-pip-version-check")
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(*pip, "wheel", "--no-deps", ROOT)
        [requirement] = folder.glob("*.whl")
    call(*pip, "install", "--constraint", ROOT / "constraints.txt", requirement)
    return pip


@pytest.mark.release
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_from_an_install(tmp_path, source):
    _install(tmp_path, source)
    # A folder of the user's that shares a package's name must not be imported.
    (tmp_path / "mixer").mkdir()
    (tmp_path / "mixer/__init__.py").write_text("raise SystemExit('the wrong package')")
    with serving(tmp_path, command=(tmp_path / "env/bin/tinyrec", "demo")) as server:
        assert server.recommend(userid="10000001")["items"]
        assert "/api/v1/recommend" in server.get("/openapi.json")[1]["paths"]
        assert server.recommend(slot="also-viewed")["items"][0]["picture"]
        assert server.request("/console/main.js")[0].status == 200


@pytest.mark.release
@pytest.mark.servers
def test_a_wheel_builds_on_hdfs_and_yarn_with_tasks_that_run_twice(tmp_path):
    pip = _install(tmp_path, "wheel")
    packages = ["numpy", "pyarrow", "msgspec", "mrjob", "standard-distutils", "standard-pipes"]
    packages += ["scipy", "lark", "openpyxl", "defusedxml", "backports.zstd"]
    into = ["--constraint", ROOT / "constraints.txt", "--target", tmp_path / "packages"]
    subprocess.run([*pip, "install", *into, *packages], check=True)
    subprocess.run(["tar", "-cf", "packages.tar", "-C", "packages", "."], cwd=tmp_path, check=True)
    for name in "servers", "shell":  # Maven reaches nothing from inside the namespace
        fetch_jars(name, Unwatched())

    inside = 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$0" -m tests.tinyrec_app.on_yarn "$1"'
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", inside]
    # YARN's tasks do not inherit OPENBLAS_ settings. The local build must go without them too,
    # or the two would round a ranker's weights differently.
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    subprocess.run([*isolated, sys.executable, tmp_path], cwd=ROOT, env=env, check=True)
