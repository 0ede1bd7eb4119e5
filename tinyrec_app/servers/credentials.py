"""Whom a mixer trusts, and the secrets that it makes when it was given none."""

import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tinyrec.serving.access import LONG_SECRET
from tinyrec.serving.admin import SignInCode, is_loopback, new_secret
from tinyrec.serving.errors import StartError
from tinyrec.storage.database.urls import DEFAULT_FOLDER
from tinyrec_app.servers.options import LOOPBACK, ServeOptions

LINK_MINUTES = 15


@dataclass(frozen=True)
class SecretFiles:
    """Where the secrets are kept: in the files that the user named, or else in `folder`."""

    admin_token: Path | None = None
    server_key: Path | None = None
    folder: Path = Path(DEFAULT_FOLDER)


def with_credentials(
    options: ServeOptions, files: SecretFiles, published_host: str | None = None
) -> tuple[ServeOptions, list[str]]:
    """The options with every secret that a mixer needs, and notes that say where those are.

    `published_host` is where a container's port can be reached, which then counts as the host.
    """
    secrets = (options.api_keys, options.server_keys, options.admin_token)
    is_set_up = any((*secrets, options.allowed_origins, files.admin_token, files.server_key))
    is_local = is_loopback(published_host or options.host) and not is_set_up
    trusts_network = options.trusts_network or is_local
    token, server_keys, notes = options.admin_token, options.server_keys, []
    if not token:
        token, where = _kept_secret(files.admin_token, files.folder / "admin-token")
        notes.append(f"The admin token is {where}")
    # With no page that could hold it, an API key is as secret as a server key.
    if options.api_keys and not (server_keys or files.server_key or options.allowed_origins):
        server_keys = options.api_keys
    elif not server_keys and (files.server_key or not trusts_network):
        key, where = _kept_secret(files.server_key, files.folder / "server-key")
        server_keys = (key,)
        notes.append(f"Orders, reports and asking by userid need the server key, which is {where}")
    if is_local and not options.trusts_network:
        notes.append("The API needs no key. Set TINYREC_SERVER_KEY before a proxy can reach it.")
    if any(len(secret) < LONG_SECRET for secret in (token, *server_keys)):
        notes.append(
            f"A token or server key of under {LONG_SECRET} characters is refused while someone "
            "is guessing. `openssl rand -hex 24` makes a good one."
        )
    code = SignInCode(ends=time.time() + 60 * LINK_MINUTES)
    changes = replace(options, admin_token=token, server_keys=server_keys, sign_in_code=code)
    return replace(changes, trusts_network=trusts_network), notes


def sign_in_link(url: str, options: ServeOptions) -> str:
    url = url.replace("//0.0.0.0:", f"//{LOOPBACK}:").replace("//[::]:", "//[::1]:")
    return f"{url}/?code={options.sign_in_code.text}"


def _kept_secret(named: Path | None, usual: Path) -> tuple[str, str]:
    """A secret, and where it is. A server that may write nowhere still serves lists."""
    try:
        return _secret_in(path := named or usual), f"in {path.absolute()}"
    except OSError as error:
        if named:
            raise
        flag = f"--{usual.name}-file"
        return new_secret(), f"lost, since {usual} cannot be used ({error.strerror}). Give {flag}"


def _secret_in(path: Path) -> str:
    """Make the file if it is missing. Servers that start together all get the same secret."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # for its owner alone
            print(new_secret(), file=draft, flush=True)
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    secret = path.read_text("utf-8-sig", errors="replace").strip()
    if not (secret and secret.isascii() and secret.isprintable()):
        raise StartError(f"{path}: must hold a secret, as one line of printable ASCII")
    return secret
