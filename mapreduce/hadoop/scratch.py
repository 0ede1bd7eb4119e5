"""A job's temporary folder on Hadoop's file system."""

import getpass
import hashlib
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mapreduce.hadoop import files


@contextmanager
def scratch_folder(
    parent: str | None, file_system: str, purpose: str, local: Path
) -> Iterator[str]:
    """Yield the URI of a folder that does not exist yet.

    Jobs with one `purpose` take turns, so each can remove what a killed one left. With no `parent`
    and no HDFS, it is inside `local`, which is tidied in the same way.
    """
    if parent is None and not files.is_remote(file_system):
        yield files.as_uri(str(local / "hadoop"))
        return
    parent = files.as_uri(parent or f"{file_system}/user/{getpass.getuser()}/tmp")
    digest = hashlib.sha256(f"{socket.gethostname()} {purpose}".encode()).hexdigest()
    shared = f"{parent}/tinyrec-{digest[:12]}"
    files.remove(shared)
    try:
        # A name of its own, because a killed launcher's job may still be writing.
        yield f"{shared}/{secrets.token_hex(4)}"
    finally:
        files.remove(shared)
