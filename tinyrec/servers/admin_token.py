"""An admin token that is kept in a file, and made on first use."""

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from serving.errors import StartError


def token_in(path: Path) -> str:
    """Servers that start together on one file all get the same token."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # for its owner alone
            print(secrets.token_hex(24), file=draft, flush=True)
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    token = path.read_text("utf-8-sig", errors="replace").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise StartError(f"{path}: must hold an admin token, as one line of printable ASCII")
    return token
