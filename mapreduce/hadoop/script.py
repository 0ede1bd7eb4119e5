"""A job as one file that Python can run: its code and its settings, in a zip archive."""

import zipfile
from pathlib import Path

SCRIPT_NAME = "tinyrec-job.pyz"

_PACKAGES = ("hbase_schema", "mapreduce", "ranking", "readers")
_MAIN = """\
from mapreduce.hadoop.failures import reporting_failure
from mapreduce.tuning import tune_libraries

with reporting_failure():
    tune_libraries()
    from {module} import run_script

    run_script({settings!r})
"""


def write_script(path: Path, module: str, settings: bytes) -> None:
    """The script calls the module's `run_script` with the settings."""
    root = Path(__file__).parents[2]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("__main__.py", _MAIN.format(module=module, settings=settings))
        for package in _PACKAGES:
            for source in sorted((root / package).rglob("*.py")):
                archive.write(source, source.relative_to(root))
