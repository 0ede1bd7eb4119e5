import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_package_reaches_the_images():
    """A wheel builds without complaint when one of its packages is missing."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {f"!{name}" for name in packages} <= set((ROOT / ".dockerignore").read_text().split())
