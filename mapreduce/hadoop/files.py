"""Files by local path, `file://` or any other URI that `hadoop fs` knows.

This needs only the standard library, so that a task can report that nothing else is installed.
"""

import getpass
import hashlib
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from mapreduce.errors import JobError

_REMOTE = re.compile(r"(?!file:)[a-z][a-z0-9+.-]*://")
_LISTED_FILE = re.compile(r"^-\S{9}.*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.+)$", re.MULTILINE)


class Listed(NamedTuple):
    path: str
    size: int


def is_remote(location: str) -> bool:
    return _REMOTE.match(location) is not None


def local_path(location: str) -> str:
    """As for Hadoop, what follows `file:` is a plain path, with no percent-encoding."""
    return re.sub(r"^file:(//)?(?=/)", "", location)


def as_uri(location: str) -> str:
    if is_remote(location):
        return location.rstrip("/")
    return f"file://{Path(local_path(location)).absolute()}"


def literal(uri: str) -> str:
    """Hadoop takes every path for a glob, and a job's input for a list with commas."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", uri).replace(",", r"{\,}")


def default_file_system() -> str:
    """Such as `hdfs://namenode:8020`, or `file://`."""
    return _run("-df", "/").splitlines()[-1].split()[0].removesuffix("/")


def find_remote(pattern: str) -> list[Listed]:
    """Every file that a glob matches, or that is in a folder that it matches."""
    found = _LISTED_FILE.findall(_run("-ls", "-R", pattern))
    return [Listed(path, int(size)) for size, path in found]


def files_in(folder: str) -> list[Listed]:
    if is_remote(folder):
        found = _LISTED_FILE.findall(_run("-ls", literal(folder)))
        return [Listed(path, int(size)) for size, path in found]
    files = sorted(path for path in Path(local_path(folder)).iterdir() if path.is_file())
    return [Listed(str(path), path.stat().st_size) for path in files]


@contextmanager
def open_file(location: str) -> Iterator[IO[bytes]]:
    """It need not be read to its end."""
    if is_remote(location):
        with _cat(literal(location)) as stream:
            yield stream
    else:
        with Path(local_path(location)).open("rb") as file:
            yield file


def read_lines(folder: str, pattern: str) -> Iterator[bytes]:
    """The lines of a folder's files whose names match, one file after another."""
    if is_remote(folder):
        with _cat(f"{literal(folder)}/{pattern}") as stream:
            yield from stream
        return
    for path in sorted(Path(local_path(folder)).glob(pattern)):
        with path.open("rb") as file:
            yield from file


def write_file(location: str, content: bytes) -> None:
    if is_remote(location):
        _run("-put", "-f", "-d", "-", literal(location), given=content)
    else:
        Path(local_path(location)).write_bytes(content)


def upload(folder: Path, into: str) -> None:
    """Copy a folder's own folders into a new one."""
    if is_remote(into):
        _run("-mkdir", "-p", into)
        _run("-put", *(path.name for path in folder.iterdir()), literal(into), folder=folder)
    else:
        shutil.copytree(folder, local_path(into))


def is_taken(folder: str) -> bool:
    """Whether anything is there. An empty folder is removed, since Hadoop must make it itself."""
    if is_remote(folder):
        return bool(
            _attempt("-test", "-e", literal(folder)).returncode == 0
            and _attempt("-rmdir", literal(folder)).returncode
        )
    path = Path(local_path(folder))
    if path.is_dir() and not any(path.iterdir()):
        path.rmdir()
    return path.exists()


def remove(folder: str) -> None:
    """As much of it as can be removed."""
    if is_remote(folder):
        _attempt("-rm", "-r", "-f", "-skipTrash", literal(folder))
    else:
        shutil.rmtree(local_path(folder), ignore_errors=True)


def hadoop() -> str:
    if command := shutil.which("hadoop"):
        return command
    raise JobError(
        "there is no `hadoop` on PATH. To run one on this machine: "
        'tinyrec cluster up && eval "$(tinyrec cluster env)"'
    )


def _shell() -> list[str]:
    # A YARN container has Hadoop's class path, but often not its commands.
    if "CONTAINER_ID" in os.environ and "mapreduce_task_attempt_id" in os.environ:
        java = f"{os.environ['JAVA_HOME']}/bin/java"
        return [java, "-Xmx128m", "-XX:TieredStopAtLevel=1", "org.apache.hadoop.fs.FsShell"]
    return [hadoop(), "fs"]


def _attempt(
    *arguments: str, given: bytes = b"", folder: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([*_shell(), *arguments], input=given, cwd=folder, capture_output=True)


def _run(*arguments: str, given: bytes = b"", folder: Path | None = None) -> str:
    done = _attempt(*arguments, given=given, folder=folder)
    if done.returncode:
        raise _failure(arguments, done.stderr)
    return os.fsdecode(done.stdout)


@contextmanager
def _cat(pattern: str) -> Iterator[IO[bytes]]:
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [*_shell(), "-cat", pattern],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as cat,
    ):
        assert cat.stdout
        try:
            yield cat.stdout
            if not cat.stdout.read(1) and cat.wait():
                errors.seek(0)
                raise _failure(["-cat"], errors.read())
        finally:
            cat.kill()


def _failure(arguments: Sequence[str], errors: bytes) -> JobError:
    lines = [line for line in errors.decode(errors="replace").splitlines() if line.strip()]
    own = [line for line in lines if line.lstrip("-").startswith(f"{arguments[0][1:]}: ")]
    return JobError(f"hadoop fs -{(own or lines or ['failed'])[-1].lstrip('-')}")


@contextmanager
def scratch_folder(
    parent: str | None, file_system: str, purpose: str, local: Path
) -> Iterator[str]:
    """Yield the URI of a folder that does not exist yet.

    Jobs with one `purpose` take turns, so each can remove what a killed one left. With no `parent`
    and no HDFS, it is inside `local`, which is tidied in the same way.
    """
    if parent is None and not is_remote(file_system):
        yield as_uri(str(local / "hadoop"))
        return
    parent = as_uri(parent or f"{file_system}/user/{getpass.getuser()}/tmp")
    digest = hashlib.sha256(f"{socket.gethostname()} {purpose}".encode()).hexdigest()
    shared = f"{parent}/tinyrec-{digest[:12]}"
    remove(shared)
    try:
        # A name of its own, because a killed launcher's job may still be writing.
        yield f"{shared}/{secrets.token_hex(4)}"
    finally:
        remove(shared)
