"""The demo's shop on a real server, with a follower of its feed, and a client of it."""

import csv
import http.client
import json
import re
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import psutil

from bench.measure import ENVIRONMENT, TINYREC
from bench.soak_tally import Tally
from tinyrec_app.cli.rules import edit
from tinyrec_app.demo.logs import write_orders, write_sales
from tinyrec_app.demo.products import write_items
from tinyrec_app.demo.slots import SLOTS

ITEMS = 1_200
EXPERIMENT = "try-session"
SERVERS = ("mixer", "recall_item", "recall_user", "events")
LONGEST_WAIT_SECONDS = 300
"""For anything that must happen. It is long, since the machine may be busy."""

_DAY = date(2025, 3, 14)
_STOP_SECONDS = 60

Found = TypeVar("Found")


class SoakError(Exception):
    """The run cannot go on."""


def wait_for(what: str, find: Callable[[], Found | None], pause: float = 0.2) -> Found:
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while not (found := find()):
        if time.monotonic() > deadline:
            raise SoakError(f"waited {LONGEST_WAIT_SECONDS} s in vain for {what}")
        time.sleep(pause)
    return found


class Shop:
    def __init__(self, folder: Path, database_url: str | None) -> None:
        self.folder = folder
        self._database_url = database_url or f"sqlite:///{folder}/state.db"
        self._key, self._admin_token = secrets.token_hex(16), secrets.token_hex(16)
        (folder / "tmp").mkdir()
        self._environment = ENVIRONMENT | {
            "TINYREC_DATABASE": self._database_url,
            "TINYREC_SERVER_KEY": self._key,
            "TINYREC_ADMIN_TOKEN": self._admin_token,
            "TMPDIR": f"{folder}/tmp",
        }
        self._started: dict[str, psutil.Popen] = {}
        self._rebuilds: set[psutil.Process] = set()
        self._address = ""
        self.resent = 0
        """Requests that were sent again after a failure."""

    def load(self) -> Tally:
        """Make up the demo's data, load it and build."""
        if self.run("items", "settings")["items"] or self.run("events", "status")["counted"]:
            raise SoakError("the database is in use. Give --database an empty one")
        now = int(time.time())
        write_items(self.folder / "items.csv", write_sales(self.folder, 50_000, ITEMS, now, 0), now)
        write_orders(self.folder / "orders.csv", 1_500, ITEMS, _DAY, seed=0)
        self._output("generate", "day.jsonl", "--lines=30000", f"--items={ITEMS}", "--named-items")
        self.run("sales", "load", "sales.csv")
        self.run("items", "load", "items.csv", "--currency=GBP")
        self.run("sales", "catalog", "--tree=tree.csv")
        self.run("build", "day.jsonl", "--orders=orders.csv")
        edit(self._database_url, lambda rulebook: list(map(rulebook.set_slot, SLOTS.values())))
        variants = "--variant=control", "--variant=session:strategy=session"
        self.run("experiments", "start", EXPERIMENT, "--slot=also-viewed", *variants)
        return Tally(self.folder)

    def run(self, *arguments: str) -> Any:
        """What a command prints with --json."""
        return json.loads(self._output(*arguments, "--json"), parse_float=Decimal)

    def _output(self, *arguments: str) -> str:
        command, environment = [*TINYREC, *arguments], self._environment
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        if done.returncode:
            raise SoakError(f"`tinyrec {' '.join(arguments)}` failed: {done.stderr}{done.stdout}")
        return done.stdout

    def publish_feed(self, tally: Tally) -> None:
        rows = [product.row for product in tally.products.values() if product.is_in_feed]
        with (draft := self.folder / "feed.draft").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        draft.replace(self.folder / "feed.csv")

    @contextmanager
    def open(self, tally: Tally, rebuild_seconds: int) -> Iterator[None]:
        """Serve it, and follow its feed."""
        self.publish_feed(tally)
        self.run("items", "follow", "feed.csv", "--once")
        with ExitStack() as stack:
            stack.callback(self._stop_orphans)
            # Speed is not what is judged, so a busy machine must not fail a request.
            options = "--port=0", "--deadline=20", f"--rebuild-every={rebuild_seconds}s"
            self._start("serve", "serve", *options)
            stack.callback(self._stop, "serve")
            self.start_follower()
            stack.callback(self._stop, "follower")
            self._address = wait_for("the server to start", self._announced_address)
            yield

    def start_follower(self) -> None:
        self._start("follower", "items", "follow", "feed.csv", "--every=10s")

    def _start(self, name: str, *arguments: str) -> None:
        if name in self._started:
            self._started[name].wait()
        with (self.folder / f"{name}.log").open("ab") as log:
            self._started[name] = psutil.Popen(
                [*TINYREC, *arguments],
                cwd=self.folder,
                env=self._environment,
                stdout=log,
                stderr=log,
            )

    def _stop(self, name: str) -> None:
        if (process := self._started[name]).poll() is None:
            process.terminate()
        process.wait(_STOP_SECONDS)

    def _stop_orphans(self) -> None:
        """A rebuild outlives a mixer that is killed."""
        for process in self._rebuilds:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _announced_address(self) -> str | None:
        if self._started["serve"].poll() is not None:
            raise SoakError(f"the server did not start: {self.log('serve')}")
        found = re.search(r"Serving .* at http://(\S+)\. Ctrl-C", self.log("serve"))
        return found[1] if found else None

    def log(self, name: str) -> str:
        """That of `serve` or of `follower`."""
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def processes(self) -> dict[str, psutil.Process]:
        """Those that are running: `serve`, its servers, `follower` and `rebuild`."""
        found: dict[str, psutil.Process] = {}
        for name, process in self._started.items():
            if process.poll() is not None and name == "serve":
                raise SoakError(f"the server has ended: {self.log('serve')[-2000:]}")
            if process.poll() is None:
                found[name] = process
        for child in found["serve"].children():
            with suppress(psutil.NoSuchProcess):
                found |= {name: child for name in child.cmdline()[-1:] if name in SERVERS}
        with suppress(psutil.NoSuchProcess):
            for child in found["mixer"].children() if "mixer" in found else ():
                if "--claimed" in child.cmdline():
                    found["rebuild"] = child
                    self._rebuilds.add(child)
        return found

    def call(self, method: str, target: str, body: object = None) -> Any:
        """The reply. As the manual says, it is sent again after a 503, a 429 or no answer."""

        def attempt() -> Any:
            if (reply := self.call_once(method, target, body)) is None:
                self.resent += 1
            return reply

        return wait_for(f"an answer to {method} {target[:100]}", attempt, pause=0.5)

    def call_once(self, method: str, target: str, body: object = None) -> Any:
        """The reply, or None after a failure that may pass."""
        secret = self._admin_token if target.startswith("/admin/") else self._key
        data = None if body is None else msgspec.json.encode(body)
        try:
            with closing(http.client.HTTPConnection(self._address, timeout=60)) as connection:
                connection.request(method, target, data, {"Authorization": f"Bearer {secret}"})
                response = connection.getresponse()
                reply = response.read()
        except (OSError, http.client.HTTPException):
            return None
        if response.status in (429, 503):
            return None
        if response.status >= 300:
            raise SoakError(f"{method} {target[:100]} got {response.status}: {reply.decode()}")
        return json.loads(reply, parse_float=Decimal)
