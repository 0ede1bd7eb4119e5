"""Who may use the console and the admin routes.

Without a token, being on this machine is the proof. So a browser here must not be usable by
another site: neither by a request sent from there, nor by a name of its own that resolves to us.
"""

import hashlib
import hmac
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from serving.errors import Code, ServiceError

Headers = Mapping[str, str]

SESSION_SECONDS = 12 * 3600
_READS = ("GET", "HEAD")
_FROM_A_PROXY = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?", re.ASCII)


class Admin:
    def __init__(self, token: str = "", is_local: bool = False, hosts: Iterable[str] = ()) -> None:
        """`is_local` says that only this machine can connect, and that it is trusted."""
        self.has_token = bool(token)
        self._key = hashlib.sha256(token.encode()).digest()
        self._is_local = is_local
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        # A browser sends a cookie to every port of a host, where another mixer may listen.
        self._cookie = f"tinyrec-{self._signature('cookie')[:8]}"

    def check_site(self, method: str, headers: Headers) -> None:
        """This holds with a token or without."""
        if (name := _host_name(headers)) not in self._hosts and not _is_address(name):
            raise ServiceError(
                Code.FORBIDDEN,
                f"the console does not answer to the name {name[:100]!r}. If it is this server's, "
                "start `tinyrec serve` with --allow-host NAME",
            )
        if method not in _READS and is_cross_site(headers):
            raise ServiceError(Code.FORBIDDEN, "a page of another site may change nothing here")

    def check_caller(self, headers: Headers) -> None:
        if self.has_token:
            if not self.is_signed_in(headers):
                message = "sign in, or send the admin token: `Authorization: Bearer TOKEN`"
                raise ServiceError(Code.UNAUTHENTICATED, message)
        elif not self._is_local or not _is_direct(headers):
            raise ServiceError(
                Code.UNAUTHENTICATED,
                "the console and the admin routes are closed, since this server has no admin "
                "token. Set TINYREC_ADMIN_TOKEN or --admin-token-file, and start it again",
            )

    def is_signed_in(self, headers: Headers) -> bool:
        if self.is_token(bearer(headers)):
            return True
        found = re.search(
            rf"\b{self._cookie}=([0-9]{{1,12}})\.([0-9a-f]+)", headers.get("Cookie", "")
        )
        return bool(
            self.has_token
            and found
            and int(found[1]) > time.time()
            and hmac.compare_digest(found[2], self._signature(found[1]))
        )

    def is_token(self, text: str) -> bool:
        digest = hashlib.sha256(text.encode()).digest()
        return self.has_token and hmac.compare_digest(digest, self._key)

    def cookie(self, seconds: int, headers: Headers) -> str:
        """For `Set-Cookie`. Any mixer with the token accepts it, and it does not give that away."""
        ends = str(int(time.time()) + seconds)
        secure = "; Secure" if headers.get("Origin", "").startswith("https:") else ""
        value = f"{ends}.{self._signature(ends)}" if seconds else ""
        return f"{self._cookie}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}"

    def _signature(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()


def bearer(headers: Headers) -> str:
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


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


def _is_direct(headers: Headers) -> bool:
    return is_loopback(_host_name(headers)) and not any(name in headers for name in _FROM_A_PROXY)


def is_cross_site(headers: Headers) -> bool:
    """A client that sends neither header is no browser."""
    if headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        return True
    with suppress(ValueError):
        origin, host = headers.get("Origin"), headers.get("Host", "")
        return origin is not None and urlsplit(origin).netloc.lower() != host.lower()
    return True
