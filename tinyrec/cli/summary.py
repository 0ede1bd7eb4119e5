"""Print a build's summary, for people or as JSON."""

from collections.abc import Callable
from typing import TypeVar

import click
import msgspec

from tinyrec.cli.output import note, print_json
from tinyrec.loading import BuildSummary

Summary = TypeVar("Summary", bound=BuildSummary)


def print_live(
    generation: str,
    summary: Summary,
    render: Callable[[Summary], str],
    seconds: float,
    as_json: bool,
) -> None:
    outcome = f"Generation {generation} is live, after {seconds:.1f} s."
    print_summary(summary, render, outcome, {"generation": generation} if as_json else None)


def print_summary(
    summary: Summary,
    render: Callable[[Summary], str],
    outcome: str,
    json_fields: dict[str, str] | None,
) -> None:
    if json_fields:
        print_json({**json_fields, **msgspec.to_builtins(summary)})
    else:
        click.echo(f"{render(summary)}\n\n{outcome}")
    for hint in summary.hints:
        note(f"Warning: {hint}")
