"""Compile `BulkLoad.java` against the cluster's own HBase, and run it."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from hbase_schema.layout import Tables

_SOURCE = Path(__file__).with_name("BulkLoad.java")
_MAIN = "tinyrec.BulkLoad"
_TROUBLE = re.compile(r"(?!\s+at ).*(Exception|Error|error)")
_LINES_SHOWN = 4


class BulkLoadError(Exception):
    pass


class Watcher(Protocol):
    def begin(self, stage: str, total: int) -> None: ...

    def advance(self, amount: int) -> None: ...


class RowFiles(NamedTuple):
    glob: str
    """A URI that matches files of `hbase_schema.lines`."""
    size: int
    jobconf: Mapping[str, str]
    opaque_tables: tuple[str, ...] = ()


def missing_command() -> str | None:
    return next((name for name in ("hbase", "javac") if not shutil.which(name)), None)


def bulk_load(
    rows: RowFiles,
    tables: Tables,
    generation_id: str,
    names: Sequence[str],
    lease: str,
    watcher: Watcher,
) -> dict[str, int]:
    """Create and fill a generation's tables, and return how many rows HBase finds in each."""
    staging = f"{tables.prefix}.{tables.dataset}".replace(":", ".")
    command = ["hbase", _MAIN, *(f"-D{key}={value}" for key, value in rows.jobconf.items())]
    command += [f"-Dtinyrec.opaque={','.join(rows.opaque_tables)}"]
    command += [rows.glob, str(rows.size), staging, tables.catalog, tables.dataset, lease]
    command += [f"{name}={tables.name(generation_id, name)}" for name in names]
    with tempfile.TemporaryDirectory(prefix="tinyrec-load-") as folder:
        watcher.begin("Compiling the bulk loader", 1)
        classpath = filter(None, [_compile(Path(folder)), os.environ.get("HBASE_CLASSPATH")])
        with subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, "HBASE_CLASSPATH": ":".join(classpath)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            process_group=0,  # it stops when its input closes, and ends its jobs first
        ) as loader:
            assert loader.stdin
            with loader.stdin:
                return _follow(loader, watcher)


def _compile(folder: Path) -> str:
    classes = folder / "classes"
    classes.mkdir()
    classpath = _output_of(["hbase", "classpath"]).strip()
    javac = ["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-nowarn"]
    javac += ["-source", "8", "-target", "8"]  # the cluster's Java may be older than this one
    _output_of([*javac, "-cp", classpath, "-d", str(classes), str(_SOURCE)])
    archive = Path(shutil.make_archive(str(classes), "zip", classes))
    return str(archive.rename(folder / "bulk-load.jar"))


def _output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode:
        said = "\n".join(done.stderr.splitlines()[:_LINES_SHOWN])
        raise BulkLoadError(f"`{command[0]}` failed; the loader needs HBase 2.2 to 2.6:\n{said}")
    return done.stdout


def _follow(loader: subprocess.Popen[str], watcher: Watcher) -> dict[str, int]:
    counts, done, line = {}, 0, ""
    troubles: deque[str] = deque(maxlen=_LINES_SHOWN)
    assert loader.stdout
    for line in loader.stdout:
        match line.rstrip().split(" "):
            case ["tinyrec", "stage", *words]:
                watcher.begin(" ".join(words), 100)
            case ["tinyrec", "percent", percent]:
                watcher.advance(int(percent) - done)
                done = int(percent)
            case ["tinyrec", "rows", table, count]:
                counts[table] = int(count)
            case ["tinyrec", "error", *words]:
                troubles.append(" ".join(words))
            case _ if _TROUBLE.match(line):
                troubles.append(line.strip())
    if loader.wait():
        raise BulkLoadError(
            "\n".join(dict.fromkeys(troubles)) or f"the loader ended, after saying {line.strip()!r}"
        )
    return counts
