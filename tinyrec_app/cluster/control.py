"""Bring a cluster's folder up and down.

A daemon inherits a lock on its own pid file. So the lock says whether it still runs, and a pid that
has since gone to another program is never signalled.
"""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from tinyrec.readers.progress import Progress
from tinyrec.serving.errors import StartError
from tinyrec.serving.processes import listen
from tinyrec.storage.stores.hbase_gateway import Gateway
from tinyrec.storage.stores.urls import THRIFT_PORT
from tinyrec_app.cluster.artifacts import fetch_jars, find_jdk, furnish, plain_path
from tinyrec_app.cluster.settings import (
    DAEMONS,
    INNER_PORTS,
    NAMENODE,
    ClusterPlan,
    Daemon,
    Mode,
    write_sites,
)
from tinyrec_app.servers.options import LOOPBACK

_STOP_SECONDS = 60

_START_SECONDS = 180
_LOG_LINES_SHOWN = 8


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


class Cluster:
    def __init__(self, home: Path) -> None:
        self.home = home.absolute()
        self._plan_file = self.home / "cluster.json"

    @property
    def plan(self) -> ClusterPlan | None:
        """As it was last started."""
        if not self._plan_file.exists():
            return None
        try:
            plan = msgspec.json.decode(self._plan_file.read_bytes(), type=ClusterPlan)
        except msgspec.DecodeError as error:
            raise StartError(f"{self._plan_file}: is damaged: {error}") from None
        if plan.version > ClusterPlan(plan.mode, {}).version:
            raise StartError(f"{self._plan_file}: was written by a later tinyrec; upgrade")
        return plan

    @property
    def processes(self) -> list[DaemonProcess]:
        daemons = DAEMONS[plan.mode] if (plan := self.plan) else []
        return [DaemonProcess(self.home, daemon) for daemon in daemons]

    def up(self, mode: Mode | None, thrift_port: int | None, progress: Progress) -> ClusterPlan:
        """Start what is not running. If a daemon fails, stop what this call started."""
        if not self.plan and any(not path.name.startswith(".") for path in self.home.glob("*")):
            raise StartError(f"{self.home}: holds other files; give --dir a folder of its own")
        self.home.mkdir(parents=True, exist_ok=True)
        with self._lock(), ExitStack() as reserved, ExitStack() as undo:
            plan = self._running_plan(mode, thrift_port)
            if plan is None:
                plan = self._new_plan(mode, thrift_port)
                for port in plan.ports.values():
                    _reserve(reserved.enter_context(socket.socket()), port)
                self._lay_out(plan, progress)
            for process in self.processes:
                if not process.pid:
                    progress.begin(f"Starting {process.daemon.name}", 1)
                    undo.callback(process.stop)
                    self._start(process, plan)
            progress.begin("Waiting for HBase", 1)
            gateway = Gateway(LOOPBACK, plan.ports["thrift"])
            self._wait(gateway.can_serve, self.processes, "HBase did not get ready")
            undo.pop_all()  # a table that will not open can be mended only while HBase runs
            self._wait_for_tables(gateway, progress)
        return plan

    def down(self, progress: Progress) -> None:
        if self.plan:
            with self._lock():
                for process in reversed(self.processes):
                    if process.pid:
                        progress.begin(f"Stopping {process.daemon.name}", 1)
                        process.stop()

    def _running_plan(self, mode: Mode | None, thrift_port: int | None) -> ClusterPlan | None:
        plan = self.plan
        if plan is None or not any(process.pid for process in self.processes):
            return None
        if mode not in (None, plan.mode) or thrift_port not in (None, 0, plan.ports["thrift"]):
            raise StartError(
                f"the cluster is running in mode {plan.mode} at {plan.store_url}. "
                "To change that, run `tinyrec cluster down` first"
            )
        return plan

    def _new_plan(self, mode: Mode | None, thrift_port: int | None) -> ClusterPlan:
        before = self.plan or ClusterPlan("local", {"thrift": THRIFT_PORT})
        mode = mode or before.mode
        if (self.home / "data").exists() and (mode == "local") != (before.mode == "local"):
            raise StartError(
                f"{self.home}: holds the data of mode {before.mode}, which mode {mode} would not "
                "see. Give --dir another folder"
            )
        if mode == "yarn" and [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise StartError(
                "YARN runs anyone's code and listens on every interface, so --mode yarn needs a "
                "network namespace that has only loopback. See `unshare --net` in the manual"
            )
        wanted = dict.fromkeys(INNER_PORTS, 0)
        wanted["thrift"] = before.ports["thrift"] if thrift_port is None else thrift_port
        with ExitStack() as held:
            sockets = {name: held.enter_context(_take(port, name)) for name, port in wanted.items()}
            return ClusterPlan(
                mode, {name: taken.getsockname()[1] for name, taken in sockets.items()}
            )

    def _lay_out(self, plan: ClusterPlan, progress: Progress) -> None:
        jars = find_jdk(), fetch_jars("servers", progress), fetch_jars("shell", progress)
        self._plan_file.write_bytes(msgspec.json.encode(plan))
        shutil.rmtree(self.home / "tmp", ignore_errors=True)
        furnish(self.home, *jars)
        write_sites(plan, plain_path(self.home))

    def _start(self, process: DaemonProcess, plan: ClusterPlan) -> None:
        daemon = process.daemon
        if daemon is NAMENODE and not (self.home / "data/namenode/current").exists():
            process.start("-format", "-nonInteractive").wait()
        if daemon.port:
            _take(plan.ports[daemon.port], daemon.port).close()
        process.start()
        if daemon.port:
            is_open = partial(_is_open, plan.ports[daemon.port])
            self._wait(is_open, [process], f"{daemon.name} did not start")

    def _wait_for_tables(self, gateway: Gateway, progress: Progress) -> None:
        """HBase answers long before it has opened every region, most of all after a crash."""
        tables: list[bytes] = gateway.call(lambda hbase: hbase.tables())
        progress.begin("Opening tables", len(tables))
        for table in tables:
            has_opened = partial(gateway.has_opened, table)
            self._wait(has_opened, self.processes, f"table {table.decode()} did not open")
            progress.advance(1)

    def _wait(self, is_ready: Callable[[], bool], needed: list[DaemonProcess], late: str) -> None:
        def check() -> bool:
            for process in needed:
                if not process.pid:
                    lines = process.log.read_text(errors="replace").splitlines()
                    said = [line for line in lines if not line.startswith("\t")][-_LOG_LINES_SHOWN:]
                    heading = f"{process.daemon.name} ended. The end of {process.log}:"
                    raise StartError("\n".join([heading, *said]))
            return is_ready()

        if not wait_until(check, _START_SECONDS):
            raise StartError(f"{late} in {_START_SECONDS} s; see {self.home / 'logs'}")

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with (self.home / ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _take(port: int, name: str) -> socket.socket:
    try:
        return listen(LOOPBACK, port)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        advice = "Change --thrift-port" if name == "thrift" else "Take the cluster down and up"
        raise StartError(f"cannot listen on port {port}, for {name}: {cause}. {advice}") from None


def _reserve(holder: socket.socket, port: int) -> None:
    """Its daemon can still listen there, but the system gives it to none that asks for any port."""
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((LOOPBACK, port))


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
