"""The manual's reference page, made from the strategies, the routes and the commands."""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from mixer.sources import STRATEGIES
from tinyrec.readers import clicks, event_fields, products, sales, statuses
from tinyrec.readers.exports import EXPORTS
from tinyrec.rules import hidden_files
from tinyrec.serving.arguments import Parameter
from tinyrec.serving.openapi import CALLERS
from tinyrec_app.cli.main import tinyrec
from tinyrec_app.cli.settings import subcommand, subcommands
from tinyrec_app.servers.api import ROUTES

_OPENING = """# Reference

`scripts/reference` writes this page from the code. It has the [strategies](#strategies), the
[column names](#column-names), the [routes](#routes) and the [commands](#commands)."""
_ABOUT_COLUMNS = """## Column names

Each role takes the first of its names that a [file](files.md#columns) has. A column with a name
such as `action` or `type` is also the event if it holds the names of events. Any whose name ends in
`status` is a status if it holds statuses."""
_ROLES = {
    "build": clicks.ROLES,
    "sales load": sales.ROLES,
    "sales catalog": products.PLACEMENT_ROLES,
    "items load": products.ROLES,
    "rules hide": hidden_files.ROLES,
    "events load": event_fields.ROLES,
}
_ABOUT_ROUTES = """## Routes

A server describes the bodies and the replies at `/openapi.json`. [Access](access.md) says how each
kind of caller is known."""
_ABOUT_SHARED = """## Commands

`--help` prints the same. [Operations](operations.md) says how to set an option in the environment
or in a file.

### Options that several commands share"""


def reference() -> str:
    return "\n\n".join([_OPENING, *_strategies(), *_columns(), *_routes(), *_commands()]) + "\n"


def _strategies() -> Iterator[str]:
    yield "## Strategies"
    yield _table(
        ["`strategy=`", "Lists", "Goes by", "`source` of its items"],
        (
            [
                f"`{name}`",
                one.description,
                _names(one.parameters),
                _names(source.name for source in one.sources),
            ]
            for name, one in STRATEGIES.items()
        ),
    )


def _columns() -> Iterator[str]:
    commands: dict[tuple[str, str], list[str]] = {}
    for command, roles in _ROLES.items():
        for role in roles:
            if role.usual_names != (role.name,):
                row = role.name, _names(dict.fromkeys(role.usual_names))
                commands.setdefault(row, []).append(command)
    yield _ABOUT_COLUMNS
    rows = ([f"`{role}`", _names(its), names] for (role, names), its in sorted(commands.items()))
    yield _table(["Role", "In", "Names"], rows)
    yield "### Statuses"
    yield _table(
        ["A sale is", "If its status is"],
        (
            [status.name.lower().replace("_", " "), words]
            for status, words in statuses.WORDS.items()
        ),
    )
    yield "### Known exports"
    yield "Of names with `|` between them, each row takes the first that has a value."
    yield _table(
        ["Export", "Columns"],
        (
            [export.title, _names(f"{role}={names}" for role, names in export.columns.items())]
            for export in EXPORTS
        ),
    )


def _routes() -> Iterator[str]:
    yield _ABOUT_ROUTES
    first_with: dict[tuple[Parameter, ...], str] = {}
    for route in ROUTES:
        name = f"{route.method} {route.path}"
        yield f"### {name}"
        yield f"{route.summary} {CALLERS[route.role]}"
        if len(route.parameters) > 1 and first_with.setdefault(route.parameters, name) != name:
            yield f"It has the parameters of `{first_with[route.parameters]}`."
        elif route.parameters:
            yield _table(["Parameter", "Meaning"], map(_parameter_row, route.parameters))


def _parameter_row(parameter: Parameter) -> list[str]:
    schema, sentences = parameter.schema, [parameter.description]
    if isinstance(choices := schema.get("enum"), list):
        sentences.append(f"It is one of {_names(choices)}.")
    if schema["type"] == "array":
        sentences.append("It may be repeated.")
    if schema.get("default"):
        sentences.append(f"The default is `{schema['default']}`.")
    return [f"`{parameter.name}`", " ".join(sentences)]


def _commands() -> Iterator[str]:
    contexts = list(_leaves(click.Context(tinyrec, info_name="tinyrec")))
    uses = Counter(row for context in contexts for row in _options(context))
    # An option that means different things to different commands is shared in its commonest sense.
    shared = {_flag(row): row for row, count in reversed(uses.most_common()) if count > 1}
    yield _ABOUT_SHARED
    yield _table(["Option", "Meaning"], sorted(shared.values()))
    for context in contexts:
        command, rows = context.command, _options(context)
        yield f"### {context.command_path}"
        yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            is_verbatim = paragraph.startswith("\b")
            yield f"```text{paragraph[1:]}\n```" if is_verbatim else paragraph
        if own := [row for row in rows if row != shared.get(_flag(row))]:
            yield _table(["Option", "Meaning"], own)
        if flags := [_flag(row) for row in rows if row not in own]:
            yield f"It takes the shared {_names(flags)}."


def _leaves(context: click.Context) -> Iterator[click.Context]:
    if not (names := subcommands(context, context.command)):
        yield context
    for name in names:
        command = subcommand(context, context.command, name)
        yield from _leaves(click.Context(command, context, info_name=name))


def _options(context: click.Context) -> list[tuple[str, str]]:
    options = (one for one in context.command.params if isinstance(one, click.Option))
    records = filter(None, (option.get_help_record(context) for option in options))
    return [(f"`{flag}`", meaning) for flag, meaning in records]


def _flag(row: tuple[str, str]) -> str:
    return row[0].strip("`").split()[0]


def _names(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)


if __name__ == "__main__":
    print(reference(), end="")
