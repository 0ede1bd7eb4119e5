"""Two servers take short turns under load, to tell a small difference from the drift."""

import json
from collections.abc import Callable, Sequence
from math import log, sqrt
from pathlib import Path
from statistics import geometric_mean, stdev
from typing import Any
from urllib.request import urlopen

import click

from bench.servers import Server, wrk_paths

ROUTE = "/api/v1/recommend?"

_PATHS = 20_000
_WARMING = 15


def rate_against(
    folder: Path, make: Callable[[], str], servers: Sequence[Server], rounds: int
) -> str:
    """The second server's rate over the first's, with two standard errors. `make` gives a query."""
    ratios = [_ratio(folder, make, servers, turn) for turn in range(-_WARMING, rounds)][_WARMING:]
    return mean_ratio(ratios)


def mean_ratio(ratios: Sequence[float]) -> str:
    """The geometric mean, with two standard errors."""
    mean, error = geometric_mean(ratios), 2 * stdev(map(log, ratios)) / sqrt(len(ratios))
    return f"{mean:.3f} ± {mean * error:.3f}"


def reply(server: Server, path: str) -> dict[str, Any]:
    with urlopen(server.address + path, timeout=30) as response:
        return dict(json.load(response))


def _ratio(folder: Path, make: Callable[[], str], servers: Sequence[Server], turn: int) -> float:
    """New requests each time, or `session` would answer from its cache of lists."""
    (paths := folder / "paths").write_text("\n".join(ROUTE + make() for _ in range(_PATHS)))
    runs = {server: wrk_paths(paths, server, 1) for server in servers[:: -1 if turn % 2 else 1]}
    if any(figures["failed"] for figures in runs.values()):
        raise click.ClickException(f"requests failed: {list(runs.values())}")
    return runs[servers[1]]["per_second"] / runs[servers[0]]["per_second"]
