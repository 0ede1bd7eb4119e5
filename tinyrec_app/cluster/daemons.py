"""Daemons that outlive the command that starts them.

A daemon inherits a lock on its own pid file. So the lock says whether it still runs, and a pid that
has since gone to another program is never signalled.
"""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tinyrec_app.cluster.settings import Daemon

_STOP_SECONDS = 60


@dataclass(frozen=True)
class DaemonProcess:
    home: Path
    daemon: Daemon

    @property
    def log(self) -> Path:
        return self.home / "logs" / f"{self.daemon.name}.log"

    @property
    def pid(self) -> int | None:
        """None unless it is running."""
        with suppress(FileNotFoundError), self._pid_file.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read() or 0) or None
        return None

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        main = f"org.apache.hadoop.{self.daemon.main}".split()
        options = f"-Xmx{self.daemon.heap} -Dtinyrec.log.level=INFO"
        if self.log.exists():
            self.log.replace(self.log.with_suffix(".previous.log"))
        with self._pid_file.open("w") as pid_file, self.log.open("wb") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            process = subprocess.Popen(
                [str(self.home / "bin/hadoop"), *main, *arguments],
                cwd=self.home,
                env={**os.environ, "HADOOP_OPTS": options, "JAVA_HOME": str(self.home / "jdk")},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
            )
            pid_file.write(str(process.pid))
        return process

    def stop(self) -> None:
        for last_resort in (signal.SIGTERM, signal.SIGKILL):
            if pid := self.pid:
                with suppress(ProcessLookupError):
                    os.killpg(pid, last_resort)
                wait_until(lambda: not self.pid, _STOP_SECONDS)

    @property
    def _pid_file(self) -> Path:
        return self.home / "run" / f"{self.daemon.name}.pid"


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
