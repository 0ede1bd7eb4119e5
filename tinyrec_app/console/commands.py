"""How a command must begin, in any folder of this machine, to reach this server's data."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from tinyrec.storage.database.urls import DEFAULT_FOLDER, DEFAULT_URL, SqliteUrl, parse_url
from tinyrec_app.servers.options import ServeOptions

_PLACEHOLDER = "PASSWORD"
_DEFAULT_STORE = f"sqlite:///{DEFAULT_FOLDER}/store.db"


class CommandStart(Struct, frozen=True):
    start: Annotated[str, Meta(description="For a POSIX shell. The command's own words follow.")]
    lacks_password: Annotated[bool, Meta(description=f"Whether {_PLACEHOLDER} stands for one.")]


def command_start(options: ServeOptions) -> CommandStart:
    """It changes folder, since the settings file and the copy of the rules are found from there."""
    has_settings = Path("tinyrec.toml").exists()  # which the server's own flags may overrule
    urls = {
        variable: url
        for variable, url, default in (
            ("TINYREC_STORE", options.store_url, _DEFAULT_STORE),
            ("TINYREC_DATABASE", options.database_url, DEFAULT_URL),
        )
        if url != default or has_settings
    }
    shown = {variable: _without_password(url) for variable, url in urls.items()}
    variables = [f"{variable}={shlex.quote(url)}" for variable, url in shown.items()]
    folder = shlex.quote(str(Path.cwd()))
    start = " ".join(["cd", folder, "&&", *variables, shlex.join(_program())])
    return CommandStart(start, any(f":{_PLACEHOLDER}@" in url for url in shown.values()))


def _program() -> list[str]:
    """By its path, since the reader's shell may not have this server's environment."""
    script = Path(sys.executable).with_name("tinyrec")
    return [str(script)] if script.exists() else [sys.executable, "-m", "tinyrec_app"]


def _without_password(text: str) -> str:
    with suppress(ValueError):  # HBase has no password
        if not isinstance(url := parse_url(text), SqliteUrl) and url.password:
            return url.with_password(_PLACEHOLDER)
    return text
