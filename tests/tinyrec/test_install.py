"""The project as installed outside its checkout. Run with `scripts/test -m install`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import serving

ROOT = Path(__file__).parents[2]


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_from_an_install(tmp_path, source):
    def call(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    call(sys.executable, "-m", "venv", "env")
    pip = (tmp_path / "env/bin/pip", "--quiet", "--disable-pip-version-check")
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(*pip, "wheel", "--no-deps", ROOT)
        [requirement] = tmp_path.glob("*.whl")
    call(*pip, "install", "--constraint", ROOT / "constraints.txt", requirement)

    # A folder of the user's that shares a package's name must not be imported.
    (tmp_path / "serving").mkdir()
    (tmp_path / "serving/__init__.py").write_text("raise SystemExit('the wrong package')")
    with serving(tmp_path, command=(tmp_path / "env/bin/tinyrec", "demo")) as server:
        assert server.recommend(userid="10000001")["items"]
        assert "/api/v1/recommend" in server.get("/openapi.json")[1]["paths"]
