"""Take the ports, and keep a process running for each server."""

import asyncio
import os
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import msgspec

from serving.errors import StartError
from serving.ports import address_of, listen, reserve
from serving.processes import Child, log_as, supervise
from tinyrec.servers.options import DEFAULT_PORTS, LOOPBACK, ServeOptions
from tinyrec.servers.settings import MixerSettings, RecallSettings


def serve(options: ServeOptions, on_ready: Callable[[str], None]) -> None:
    """Run until a signal comes. `on_ready` gets the address that clients should use."""
    log_as("serve")
    with ExitStack() as stack:
        # With every process writing its metrics here, any mixer can report them all.
        metrics = stack.enter_context(tempfile.TemporaryDirectory(prefix="tinyrec-metrics-"))
        plan = _Plan(options, stack, {**os.environ, "PROMETHEUS_MULTIPROC_DIR": metrics})
        address, waves = plan.make()
        asyncio.run(supervise(waves, lambda: on_ready(address)))


@dataclass(frozen=True)
class _Plan:
    options: ServeOptions
    stack: ExitStack
    environment: dict[str, str]

    def make(self) -> tuple[str, list[list[Child]]]:
        options = self.options
        name = options.service or "mixer"
        port = DEFAULT_PORTS[name] if options.port is None else options.port
        if name != "mixer":
            address = address_of(self._take(reserve, options.host, port))
            return address, [[self._recall(name, address)] * options.workers]

        listener = self._take(listen, options.host, port)
        addresses = {"recall_item": options.recall_item, "recall_user": options.recall_user}
        waves = []
        if options.service is None:
            addresses = {name: address_of(self._take(reserve, LOOPBACK, 0)) for name in addresses}
            waves.append([self._recall(name, address) for name, address in addresses.items()])
        settings = MixerSettings(
            listener=listener.fileno(),
            deadline_seconds=options.deadline_seconds,
            allowed_origins=options.allowed_origins,
            **addresses,
        )
        waves.append([self._child("mixer", settings, listener.fileno())] * options.workers)
        return f"http://{address_of(listener)}", waves

    def _take(
        self, bind: Callable[[str, int], socket.socket], host: str, port: int
    ) -> socket.socket:
        try:
            return self.stack.enter_context(bind(host, port))
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise StartError(
                f"cannot listen on port {port} of {host}: {cause}. Change --port or --host"
            ) from None

    def _recall(self, name: str, address: str) -> Child:
        options = self.options
        return self._child(
            name, RecallSettings(name, address, options.store_url, options.cache_bytes)
        )

    def _child(self, name: str, settings: RecallSettings | MixerSettings, *shared: int) -> Child:
        command = [sys.executable, "-P", "-m", "tinyrec.servers.child", name]
        return Child(name, command, msgspec.json.encode(settings), self.environment, shared)
