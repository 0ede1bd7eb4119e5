"""Whom a mixer trusts, and the secrets that it makes when it was given none."""

import logging
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tinyrec.serving.access import LONG_SECRET, AccessPolicy
from tinyrec.serving.admin import SignInCode, is_loopback, new_secret
from tinyrec.serving.errors import StartError
from tinyrec.storage.database.urls import DEFAULT_FOLDER
from tinyrec_app.servers.allowed_origins import StoredOrigins, has_let_pages_in
from tinyrec_app.servers.options import LOOPBACK, ServeOptions, TrustWithPages

LINK_MINUTES = 15

_NEEDS_KEY = "Orders, reports and asking by userid need the server key, which is"
_NEEDS_NO_KEY = "The API needs no key. Set TINYREC_SERVER_KEY before a proxy can reach it."
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SecretFiles:
    """Where the secrets are kept: in the files that the user named, or else in `folder`."""

    admin_token: Path | None = None
    server_key: Path | None = None
    folder: Path = Path(DEFAULT_FOLDER)

    @property
    def paths(self) -> dict[str, Path]:
        """By the secret's name."""
        named = {"admin-token": self.admin_token, "server-key": self.server_key}
        return {name: path or self.folder / name for name, path in named.items()}


def with_credentials(
    options: ServeOptions, files: SecretFiles, published_host: str | None = None
) -> tuple[ServeOptions, Callable[[], list[str]]]:
    """The options with every secret that a mixer needs, and notes that say where those are.

    The notes are for when the mixers are up, since those find out which sites the console allows.
    `published_host` is where a container's port can be reached, which then counts as the host.
    """
    secrets = (options.api_keys, options.server_keys, options.admin_token)
    is_set_up = any((*secrets, options.allowed_origins, files.admin_token, files.server_key))
    is_local = is_loopback(published_host or options.host) and not is_set_up
    trusts_everyone = is_local and not options.trusts_network
    trusts_network = options.trusts_network or is_local
    token, server_keys, notes = options.admin_token, options.server_keys, []
    if not token:
        token, where = _kept_secret(files.admin_token, files.folder / "admin-token")
        notes.append(f"The admin token is {where}")
    key_file = files.folder / "server-key"
    # With no page that could hold it, an API key is as secret as a server key.
    borrows_api_key = options.api_keys and not (
        server_keys or files.server_key or options.allowed_origins
    )
    if borrows_api_key:
        server_keys = options.api_keys
    elif not server_keys and (files.server_key or not trusts_network):
        key, where = _kept_secret(files.server_key, key_file)
        server_keys = (key,)
        notes.append(f"{_NEEDS_KEY} {where}")
    with_pages = None
    if trusts_everyone or borrows_api_key:
        with_pages = TrustWithPages(
            key_file="" if options.trusts_network else str(key_file.absolute()),
            new_key=new_secret(),
            trusts_network=options.trusts_network,
        )
    if any(len(secret) < LONG_SECRET for secret in (token, *server_keys)):
        notes.append(
            f"A token or server key of under {LONG_SECRET} characters is refused while someone "
            "is guessing. `openssl rand -hex 24` makes a good one."
        )

    def notes_when_up() -> list[str]:
        if with_pages and with_pages.key_file and has_let_pages_in(options):
            return [*notes, f"{_NEEDS_KEY} in {with_pages.key_file}"]
        return notes + [_NEEDS_NO_KEY] * trusts_everyone

    changed = replace(
        options,
        admin_token=token,
        server_keys=server_keys,
        sign_in_code=SignInCode(ends=time.time() + 60 * LINK_MINUTES),
        trusts_network=trusts_network,
        with_pages=with_pages,
    )
    return changed, notes_when_up


def policy_of(options: ServeOptions, stored: StoredOrigins | None) -> AccessPolicy:
    """A site that the console allows has the effect of `--allow-origin`. It may make a key's file.

    `stored` is nothing while the database cannot tell, and then nobody gains by the doubt.
    """
    given = AccessPolicy(
        page_keys=options.api_keys,
        server_keys=options.server_keys,
        origins=frozenset((*options.allowed_origins, *(stored.origins if stored else ()))),
        trusts_network=options.trusts_network,
    )
    if not (trust := options.with_pages):
        return given
    if stored and not stored.has_let_pages_in:
        # Only --trust-network vouches for a proxy's callers. Listening on loopback does not.
        return replace(given, distrusts_proxies=given.trusts_network and not trust.trusts_network)
    has_key = stored or Path(trust.key_file).is_file()
    return replace(
        given,
        server_keys=keys_with_pages(trust) if has_key else (),
        trusts_network=trust.trusts_network,
        is_provisional=not stored,
    )


def keys_with_pages(trust: TrustWithPages) -> tuple[str, ...]:
    """The server key, if there is to be one. Its file is made if it is missing."""
    if not trust.key_file:
        return ()
    try:
        return (secret_in(Path(trust.key_file), trust.new_key),)
    except (OSError, StartError) as error:
        _log.warning("the server key lasts only until a restart. Give --server-key-file: %s", error)
        return (trust.new_key,)


def sign_in_link(url: str, options: ServeOptions) -> str:
    url = url.replace("//0.0.0.0:", f"//{LOOPBACK}:").replace("//[::]:", "//[::1]:")
    return f"{url}/?code={options.sign_in_code.text}"


def _kept_secret(named: Path | None, usual: Path) -> tuple[str, str]:
    """A secret, and where it is. A server that may write nowhere still serves lists."""
    try:
        return secret_in(path := named or usual, new_secret()), f"in {path.absolute()}"
    except OSError as error:
        if named:
            raise
        flag = f"--{usual.name}-file"
        return new_secret(), f"lost, since {usual} cannot be used ({error.strerror}). Give {flag}"


def secret_in(path: Path, new: str) -> str:
    """Make the file if it is missing. Servers that start together all get the same secret."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # for its owner alone
            print(new, file=draft, flush=True)
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return read_secret(path)


def read_secret(path: Path) -> str:
    secret = path.read_text("utf-8-sig", errors="replace").strip()
    if not (secret and secret.isascii() and secret.isprintable()):
        raise StartError(f"{path}: must hold a secret, as one line of printable ASCII")
    return secret
