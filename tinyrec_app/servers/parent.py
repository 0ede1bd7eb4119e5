"""Take the ports, and keep a process running for each server."""

import asyncio
import itertools
import os
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import msgspec

from tinyrec.serving.errors import StartError
from tinyrec.serving.logs import log_as
from tinyrec.serving.processes import ChildProcess, address_of, join, listen, reserve, supervise
from tinyrec.serving.status_routes import FOLDER_VARIABLE
from tinyrec_app.servers.options import (
    DEFAULT_PORTS,
    GRPC_NAMES,
    LOOPBACK,
    ChildSettings,
    ServeOptions,
)

_LIBRARY_SETTINGS = {
    "GRPC_VERBOSITY": "ERROR",  # its core writes notes of its own, in neither of the log's formats
    "MALLOC_ARENA_MAX": "2",  # or each thread's heap in turn grows to the largest job, and stays so
}


def serve(options: ServeOptions, on_ready: Callable[[str], None]) -> None:
    """Run until a signal comes. `on_ready` gets the address that clients should use."""
    log_as("serve", options.log_format)
    with ExitStack() as stack:
        address, waves = _Plan(options, stack).make()
        asyncio.run(supervise(waves, lambda: on_ready(address)))


class _Plan:
    def __init__(self, options: ServeOptions, stack: ExitStack) -> None:
        self._options = options
        self._stack = stack
        self._slots = itertools.count()
        # With every process writing its metrics here, any of them can report them all.
        self._folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tinyrec-metrics-"))
        self._environment = {**_LIBRARY_SETTINGS, **os.environ, FOLDER_VARIABLE: self._folder}

    def make(self) -> tuple[str, list[list[ChildProcess]]]:
        options = self._options
        name, workers = options.service or "mixer", range(options.workers)
        port = DEFAULT_PORTS[name] if options.port is None else options.port
        if name != "mixer":
            address, metrics = address_of(self._take(reserve, options.host, port)), None
            if options.metrics_port:
                metrics = self._take(listen, options.host, options.metrics_port, "--metrics-port")
            return address, [[self._child(name, options, metrics, address) for _ in workers]]

        held = self._take(reserve, options.host, port)
        listeners = [self._stack.enter_context(join(held)) for _ in workers]
        waves = []
        if options.service is None:
            at = {name: address_of(self._take(reserve, LOOPBACK, 0)) for name in GRPC_NAMES}
            waves.append([self._child(name, options, None, at[name]) for name in at])
            options = replace(
                options, recall_item=(at["recall_item"],), recall_user=(at["recall_user"],)
            )
        mixers = [
            self._child("mixer", options, one, keeps_schedule=one is listeners[0])
            for one in listeners
        ]
        waves.append(
            mixers + [self._child("events", options, None) for _ in range(options.event_workers)]
        )
        return f"http://{address_of(held)}", waves

    def _take(
        self, bind: Callable[[str, int], socket.socket], host: str, port: int, flag: str = "--port"
    ) -> socket.socket:
        try:
            return self._stack.enter_context(bind(host, port))
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise StartError(
                f"cannot listen on port {port} of {host}: {cause}. Change {flag} or --host"
            ) from None

    def _child(
        self,
        name: str,
        options: ServeOptions,
        http: socket.socket | None,
        grpc_address: str = "",
        keeps_schedule: bool = False,
    ) -> ChildProcess:
        listener = http.fileno() if http else None
        settings = ChildSettings(
            name, next(self._slots), options, listener, grpc_address, self._folder, keeps_schedule
        )
        command = [sys.executable, "-P", "-m", "tinyrec_app.servers.child", name]
        return ChildProcess(name, command, msgspec.json.encode(settings), self._environment, http)
