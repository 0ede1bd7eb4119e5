"""Run servers for as long as a measurement takes."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.measure import ENVIRONMENT, TINYREC, run

_HERE = Path(__file__).absolute().parent


class Server(NamedTuple):
    address: str
    process: psutil.Process


def need_wrk() -> None:
    if not shutil.which("wrk"):
        sys.exit("`wrk` is not on PATH. On Debian or Ubuntu: apt-get install wrk")


@contextmanager
def cluster(folder: Path) -> Iterator[str]:
    run([*TINYREC, "cluster", "up", "--dir=cluster", "--thrift-port=0"], folder)
    try:
        ENVIRONMENT["PATH"] = f"{folder}/cluster/bin:{ENVIRONMENT['PATH']}"
        ENVIRONMENT["HADOOP_HOME"] = f"{folder}/cluster"
        status = run([*TINYREC, "cluster", "status", "--dir=cluster", "--json"], folder)[1]
        yield json.loads(status)["store"]
    finally:
        run([*TINYREC, "cluster", "down", "--dir=cluster"], folder)


@contextmanager
def serving(
    folder: Path,
    *options: str,
    command: Sequence[str] = (*TINYREC, "serve", "--port=0"),
    sign: str = r"Serving .*at (\S+)\.\s",
) -> Iterator[Server]:
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen([*command, *options], cwd=folder, env=ENVIRONMENT, stderr=log) as server,
    ):
        try:
            while not (found := re.search(sign, Path(log.name).read_text())):
                if server.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.05)
            yield Server(found[1], psutil.Process(server.pid))
        finally:
            server.terminate()


def fixed_body(folder: Path, body: bytes) -> AbstractContextManager[Server]:
    """The peer: one Tornado handler that answers every request with `body`."""
    (folder / "body").write_bytes(body)
    return serving(folder, command=[sys.executable, f"{_HERE}/peers/fixed_body.py", "body"])


def wrk_paths(
    paths: Path, server: Server, seconds: int, in_order: bool = False, connections: int = 64
) -> dict[str, float]:
    """Ask for paths drawn from a file, which has one on each line."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", f"{_HERE}/paths.lua"]
    command += [server.address, "--", str(paths), *["in order"] * in_order]
    return dict(json.loads(subprocess.check_output(command).splitlines()[-1]))
