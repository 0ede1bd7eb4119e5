"""Where an option's value comes from: its flag, `TINYREC_<OPTION>`, or `tinyrec.toml`."""

import difflib
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

FILE = Path("tinyrec.toml")

_Command = TypeVar("_Command", bound=Callable[..., Any])


class _Setting(click.Option):
    def get_error_hint(self, ctx: click.Context | None) -> str:
        elsewhere = {
            ParameterSource.ENVIRONMENT: f" (from {self.envvar})",
            ParameterSource.DEFAULT_MAP: f" (from {FILE})",
        }
        source = ctx.get_parameter_source(str(self.name)) if ctx else None
        return super().get_error_hint(ctx) + (elsewhere.get(source, "") if source else "")


def option(flag: str, *names: str, **details: Any) -> Callable[[_Command], _Command]:
    variable = "TINYREC_" + flag.removeprefix("--").replace("-", "_").upper()
    details.setdefault("show_default", True)
    return click.option(flag, *names, cls=_Setting, envvar=variable, **details)


def defaults_from_file(root: click.Group) -> dict[str, Any]:
    """Check the whole file, whichever command runs, and shape it as click's `default_map`."""
    try:
        document = tomllib.loads(FILE.read_text("utf-8-sig")) if FILE.exists() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise click.UsageError(f"{FILE}: {error}") from None
    shared = {key: value for key, value in document.items() if key not in root.commands}
    defaults = {}
    for name, command in root.commands.items():
        table = document.get(name, {})
        if not isinstance(table, dict):
            raise click.UsageError(f"{FILE}: {name} must be a table, headed [{name}]")
        _check_keys(table, _keys(command), f"in [{name}]")
        defaults[name] = _defaults(command, {**shared, **table})
    _check_keys(shared, [*_keys(root), *root.commands], "at the top")
    return defaults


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


def _defaults(command: click.Command, table: dict[str, Any]) -> dict[str, Any]:
    defaults: dict[str, Any] = {
        n: _defaults(sub, table) for n, sub in _subcommands(command).items()
    }
    options = _options(command)
    for key, value in table.items():
        if param := options.get(key.replace("_", "-")):
            defaults[str(param.name)] = _as_typed(value, param.multiple)
    return defaults


def _as_typed(value: object, repeatable: bool) -> str | list[str]:
    """Spell a value as it would follow its flag, so that it meets the same checks."""
    if isinstance(value, dict):
        value = [f"{key}={entry}" for key, entry in value.items()]
    parts = [str(part) for part in (value if isinstance(value, list) else [value])]
    return parts if repeatable else ",".join(parts)
