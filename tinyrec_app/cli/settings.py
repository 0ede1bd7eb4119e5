"""Where an option's value comes from: its flag, `TINYREC_<OPTION>`, or `tinyrec.toml`."""

import difflib
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

FILE = Path("tinyrec.toml")

Command = TypeVar("Command", bound=Callable[..., Any])


class _Setting(click.Option):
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


def defaults_from_file(root: click.Group) -> dict[str, Any]:
    """Check the whole file, whichever command runs, and shape it as click's `default_map`."""
    try:
        document = tomllib.loads(FILE.read_text("utf-8-sig")) if FILE.exists() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise click.UsageError(f"{FILE}: {error}") from None
    return _defaults(root, [], document, {})


def _options(command: click.Command) -> dict[str, click.Option]:
    options = [param for param in command.params if isinstance(param, click.Option)]
    return {param.opts[0].removeprefix("--"): param for param in options if param.envvar}


def _subcommands(command: click.Command) -> dict[str, click.Command]:
    return dict(command.commands) if isinstance(command, click.Group) else {}


def _keys(command: click.Command) -> list[str]:
    return [*_options(command), *(k for sub in _subcommands(command).values() for k in _keys(sub))]


def _check_keys(table: Iterable[str], known: list[str], where: str) -> None:
    for key in table:
        if key.replace("_", "-") not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"; did you mean {close[0]!r}?" if close else ""
            raise click.UsageError(f"{FILE}: unknown key {key!r} {where}{advice}")


def _defaults(
    command: click.Command, path: list[str], table: object, inherited: dict[str, Any]
) -> dict[str, Any]:
    """A key holds for the command whose table it is in, and for that command's own commands."""
    heading = f"[{'.'.join(path)}]"
    if not isinstance(table, dict):
        raise click.UsageError(f"{FILE}: {path[-1]} must be a table, headed {heading}")
    subcommands, options = _subcommands(command), _options(command)
    # `database` is both a command and an option.
    keys = _keys(command)
    tables = {
        name: value
        for name, value in table.items()
        if name in subcommands and (isinstance(value, dict) or name not in keys)
    }
    own = {key: value for key, value in table.items() if key not in tables}
    _check_keys(own, [*keys, *subcommands], f"in {heading}" if path else "at the top")
    values = inherited | own
    defaults: dict[str, Any] = {
        name: _defaults(sub, [*path, name], tables.get(name, {}), values)
        for name, sub in subcommands.items()
    }
    for key, value in values.items():
        if param := options.get(key.replace("_", "-")):
            defaults[str(param.name)] = _as_typed(value, param.multiple)
    return defaults


def _as_typed(value: object, repeatable: bool) -> str | list[str]:
    """Spell a value as it would follow its flag, so that it meets the same checks."""
    if isinstance(value, dict):
        value = [f"{key}={entry}" for key, entry in value.items()]
    parts = [str(part) for part in (value if isinstance(value, list) else [value])]
    return parts if repeatable else ",".join(parts)
