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
    from {module} import {name}

    {name}.run_script({settings!r})
"""


def write_script(path: Path, job_class: type, settings: bytes) -> None:
    """The script calls the class's `run_script` with the settings."""
    root = Path(__file__).parents[2]
    main = _MAIN.format(module=job_class.__module__, name=job_class.__name__, settings=settings)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("__main__.py", main)
        for package in _PACKAGES:
            for source in sorted((root / package).rglob("*.py")):
                archive.write(source, source.relative_to(root))
