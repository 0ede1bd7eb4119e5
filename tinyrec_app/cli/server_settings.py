"""What `serve` or `build` is set to use, for the commands that look after a server."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from tinyrec_app.cli.settings import all_of, defaults_from_file, option
from tinyrec_app.servers.credentials import SecretFiles

Settings = Callable[[str], Any]
"""From the name of one of the running command's parameters to its value."""

_FILE = click.Path(dir_okay=False, path_type=Path)

secret_file_options = all_of(
    option("--server-key-file", type=_FILE, help="As for serve."),
    option("--admin-token-file", type=_FILE, help="As for serve."),
)


def settings_of(ctx: click.Context, command: str) -> Settings:
    return partial(_setting, ctx, defaults_from_file(ctx.find_root(), running=command)[command])


def secret_files(of_serve: Settings) -> dict[str, Path]:
    return SecretFiles(of_serve("admin_token_file"), of_serve("server_key_file")).paths


def _setting(ctx: click.Context, table: dict[str, Any], name: str) -> Any:
    """What a command would use: its `table` from the file, unless a flag or a variable is set."""
    overruling = (ParameterSource.COMMANDLINE, ParameterSource.ENVIRONMENT)
    if name not in table or ctx.get_parameter_source(name) in overruling:
        return ctx.params[name]
    ctx.set_parameter_source(name, ParameterSource.DEFAULT_MAP)
    param = next(param for param in ctx.command.params if param.name == name)
    return param.type_cast_value(ctx, table[name]() if callable(table[name]) else table[name])
