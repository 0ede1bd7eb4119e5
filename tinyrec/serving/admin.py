"""The admin's ways into the console: the token, a session cookie, and a link that signs in.

A signed-in browser must not be usable by another site: neither by a request sent from there, nor
by a name of its own that resolves to us.
"""

import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from tinyrec.serving.errors import Code, ServiceError

Headers = Mapping[str, str]

SESSION_SECONDS = 12 * 3600
_READS = ("GET", "HEAD")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?", re.ASCII)


def new_secret() -> str:
    return secrets.token_hex(24)


@dataclass(frozen=True)
class SignInCode:
    """What a printed link signs in with. It says nothing of the token, and is soon worthless."""

    ends: float = 0
    text: str = field(default_factory=new_secret, repr=False)

    def accepts(self, given: str) -> bool:
        return time.time() < self.ends and hmac.compare_digest(given.encode(), self.text.encode())


class Admin:
    def __init__(self, token: str = "", hosts: Iterable[str] = ()) -> None:
        """With no token, nobody is an admin."""
        self.token = token or new_secret()
        self._key = hashlib.sha256(self.token.encode()).digest()
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        # A browser sends a cookie to every port of a host, where another mixer may listen.
        self._cookie = f"tinyrec-{self._signature('cookie')[:8]}"

    def check_site(self, method: str, headers: Headers) -> None:
        if (name := _host_name(headers)) not in self._hosts and not _is_address(name):
            raise ServiceError(
                Code.FORBIDDEN,
                f"the console does not answer to the name {name[:100]!r}. If it is this server's, "
                "start `tinyrec serve` with --allow-host NAME",
            )
        if method not in _READS and is_cross_site(headers):
            raise ServiceError(Code.FORBIDDEN, "a page of another site may change nothing here")

    def cookie(self, seconds: int, headers: Headers) -> str:
        """For `Set-Cookie`. Any mixer with the token accepts it, and it does not give that away."""
        session = self._session(str(int(time.time()) + seconds)) if seconds else f"{self._cookie}="
        secure = "; Secure" if headers.get("Origin", "").startswith("https:") else ""
        return f"{session}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}"

    def is_session(self, cookie: str) -> bool:
        """Whether a cookie, as `NAME=VALUE`, is one that `cookie` gave and that has not ended."""
        ends = cookie.partition("=")[2].partition(".")[0]
        return hmac.compare_digest(cookie, self._session(ends)) and int(ends) > time.time()

    def _session(self, ends: str) -> str:
        return f"{self._cookie}={ends}.{self._signature(ends)}"

    def _signature(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()


def is_loopback(host: str) -> bool:
    return ip_address(host).is_loopback if _is_address(host) else host == "localhost"


def _host_name(headers: Headers) -> str:
    found = _HOST.fullmatch(headers.get("Host", "").lower())
    return (found[1] or found[2]) if found else ""


def _is_address(name: str) -> bool:
    """Nobody can make one of these point elsewhere."""
    with suppress(ValueError):
        return bool(ip_address(name))
    return False


def is_cross_site(headers: Headers) -> bool:
    """A client that sends neither header is no browser."""
    if headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        return True
    with suppress(ValueError):
        origin, host = headers.get("Origin"), headers.get("Host", "")
        return origin is not None and urlsplit(origin).netloc.lower() != host.lower()
    return True
