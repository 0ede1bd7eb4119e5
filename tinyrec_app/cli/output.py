"""Results to standard output; progress and notes to standard error."""

import sys
import time
from collections.abc import Sequence
from types import TracebackType
from typing import IO, TYPE_CHECKING

import click
import msgspec

from tinyrec.readers.files import compressed_opener

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 5


def note(message: str) -> None:
    click.echo(message, err=True)


def print_json(result: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(result)))


def create_file(path: str) -> IO[bytes]:
    """A new file, compressed as its name asks, or standard output for `-`."""
    if path == "-":
        return click.open_file(path, "wb")
    file: IO[bytes] = (compressed_opener(path) or open)(path, "xb")
    return file


def printable(text: str) -> str:
    """Keep an id from moving the cursor or breaking a line."""
    return text if text.isprintable() else repr(text)


def table(
    header: Sequence[str], rows: Sequence[Sequence[str | int]], names: int | None = None
) -> str:
    """Numbers are aligned right, as is every column after the first `names`."""
    cells = [[f"{c:,}" if isinstance(c, int) else printable(c) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    aligns = [">" if isinstance(cell, int) else "<" for cell in (rows[0] if rows else header)]
    if names is not None:
        aligns[names:] = ">" * (len(header) - names)
    layout = "  ".join(f"{{:{a}{width}}}" for a, width in zip(aligns, widths, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in (header, *cells))


class ProgressDisplay:
    """Bars on a terminal. Elsewhere, a line for each stage and then one every few seconds."""

    def __init__(self) -> None:
        self._bars: Progress | None = None
        self._stage = ""
        self._done = self._total = 0
        self._last_line = 0.0

    def __enter__(self) -> "ProgressDisplay":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if self._bars:
            self._bars.stop()

    def begin(self, stage: str, total: int) -> None:
        if sys.stderr.isatty():
            self._bars = self._bars or _start_bars()
            for task in self._bars.tasks:
                self._bars.update(task.id, completed=task.total)
            self._bars.add_task(stage, total=total)
        else:
            self._stage, self._done, self._total = stage, 0, total
            self._last_line = time.monotonic()
            note(f"{stage} ...")

    def advance(self, amount: int) -> None:
        self._done += amount
        if self._bars:
            self._bars.advance(self._bars.task_ids[-1], amount)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            note(f"{self._stage} ... {min(self._done / self._total, 0.99):.0%}")


def _start_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bars.start()
    return bars
