"""Where an option's value comes from: its flag, `TINYREC_<OPTION>`, or `tinyrec.toml`."""

import difflib
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click
from click.core import ParameterSource

FILE = Path("tinyrec.toml")

Command = TypeVar("Command", bound=Callable[..., Any])


class _Setting(click.Option):
    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        """Help shows the built-in default, since a value from the file may be a secret."""
        return super().get_help_record(click.Context(ctx.command))

    def get_error_hint(self, ctx: click.Context | None) -> str:
        elsewhere = {
            ParameterSource.ENVIRONMENT: f" (from {self.envvar})",
            ParameterSource.DEFAULT_MAP: f" (from {FILE})",
        }
        source = ctx.get_parameter_source(str(self.name)) if ctx else None
        return super().get_error_hint(ctx) + (elsewhere.get(source, "") if source else "")


def option(flag: str, *names: str, **details: Any) -> Callable[[Command], Command]:
    variable = "TINYREC_" + flag.removeprefix("--").replace("-", "_").upper()
    details.setdefault("show_default", True)
    return click.option(flag, *names, cls=_Setting, envvar=variable, **details)


def all_of(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator."""

    def add_all(command: Command) -> Command:
        for add in reversed(options):
            command = add(command)
        return command

    return add_all


def defaults_from_file(root: click.Context, running: str) -> dict[str, Any]:
    """Check the whole file, whichever command is running, and shape it as click's `default_map`."""
    try:
        document = tomllib.loads(FILE.read_text("utf-8-sig")) if FILE.exists() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise click.UsageError(f"{FILE}: {error}") from None
    elsewhere = next(_tables_with_database(document, []), None)
    inherited = {"database": partial(_refuse_another_database, elsewhere)} if elsewhere else {}
    return _defaults(root, root.command, [], document, inherited, running)


def _tables_with_database(table: dict[str, Any], path: list[str]) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _tables_with_database(value, [*path, key])
        elif key == "database" and path:
            yield f"[{'.'.join(path)}]"


def _refuse_another_database(heading: str) -> NoReturn:
    """click calls a default only if there is no flag or variable."""
    raise click.UsageError(
        f"{FILE}: `database` is set under {heading}, so other commands would use another database. "
        "Move that line to the top of the file"
    )


def _options(command: click.Command) -> dict[str, click.Option]:
    options = [param for param in command.params if isinstance(param, click.Option)]
    return {param.opts[0].removeprefix("--"): param for param in options if param.envvar}


def subcommands(ctx: click.Context, command: click.Command) -> list[str]:
    return command.list_commands(ctx) if isinstance(command, click.Group) else []


def subcommand(ctx: click.Context, group: click.Command, name: str) -> click.Command:
    found = isinstance(group, click.Group) and group.get_command(ctx, name)
    assert found
    return found


def _keys(ctx: click.Context, command: click.Command, first: str = "") -> Iterator[str]:
    """The options of a command and of all under it. Each is imported only when it is reached."""
    yield from _options(command)
    for name in sorted(subcommands(ctx, command), key=lambda name: name != first):
        yield from _keys(ctx, subcommand(ctx, command, name))


def _defaults(
    ctx: click.Context,
    command: click.Command,
    path: list[str],
    table: object,
    inherited: dict[str, Any],
    running: str = "",
) -> dict[str, Any]:
    """A key holds for the command whose table it is in, and for that command's own commands."""
    heading = f"[{'.'.join(path)}]"
    if not isinstance(table, dict):
        raise click.UsageError(f"{FILE}: {path[-1]} must be a table, headed {heading}")
    names, options = subcommands(ctx, command), _options(command)
    tables, values = {}, dict(inherited)
    for key, value in table.items():
        is_table = key in names and isinstance(value, dict)  # `database` is an option too
        if not is_table and key.replace("_", "-") in _keys(ctx, command, running):
            values[key] = value
        elif key in names:
            tables[key] = value
        else:
            close = difflib.get_close_matches(key, [*_keys(ctx, command), *names], 1)
            advice = f"; did you mean {close[0]!r}?" if close else ""
            where = f"in {heading}" if path else "at the top"
            raise click.UsageError(f"{FILE}: unknown key {key!r} {where}{advice}")
    inherited_by = {}
    if not path and isinstance(built := tables.get("build"), dict):
        inherited_by["evaluate"] = values | built  # so that it scores what would be built
    if not path and isinstance(served := tables.get("serve"), dict) and "database" in served:
        of_server = values | {"database": served["database"]}
        inherited_by |= dict.fromkeys(("backup", "doctor", "restore"), of_server)
    defaults: dict[str, Any] = {
        name: _defaults(
            ctx,
            subcommand(ctx, command, name),
            [*path, name],
            tables.get(name, {}),
            inherited_by.get(name, values),
        )
        for name in names
        if name in tables or running in (name, "")
    }
    for key, value in values.items():
        if param := options.get(key.replace("_", "-")):
            typed = value if callable(value) else _as_typed(value, param.multiple)
            defaults[str(param.name)] = typed
    return defaults


def _as_typed(value: object, repeatable: bool) -> str | list[str]:
    """Spell a value as it would follow its flag, so that it meets the same checks."""
    if isinstance(value, dict):
        value = [f"{key}={entry}" for key, entry in value.items()]
    parts = [str(part) for part in (value if isinstance(value, list) else [value])]
    return parts if repeatable else ",".join(parts)
