"""Who a caller is, by what they show: a page, the shop's server or an admin."""

import hashlib
import hmac
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice

from cachetools import LRUCache

from tinyrec.serving.admin import Admin, is_cross_site
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.rates import Allowance, client_of, is_client_forwarded, is_through_proxy

LONG_SECRET = 32
"""A secret of this many characters cannot be guessed, so no limit ever locks its holder out."""

FORWARDED_FOR = "forwarded for"
"""In a refusal, these words precede the caller's address as a proxy gave it."""

_EVERYONE = ""

Headers = Mapping[str, str]

_SESSION_COOKIE = re.compile(r"\btinyrec-[0-9a-f]{8}=[0-9]{1,12}\.[0-9a-f]{64}")
_MOST_COOKIES = 20
_LONGEST_GUESS = 100  # what is longer is another system's token, which a gateway passed on
_KEY_ADVICE = "`Authorization: Bearer KEY`"
_NO_KEY_ADVICE = (
    "this request came through a proxy, and the server has none. Set TINYREC_SERVER_KEY"
)


class WrongGuesses:
    """Each address may make 10, and then 10 a minute. All together may make 100, and 60 a minute.

    The second limit holds against someone who has many addresses, or can pretend to.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._of_each = Allowance(10 / 60, burst_seconds=60, clock=clock)
        self._of_all = Allowance(1, burst_seconds=100, clock=clock)
        self._tried = LRUCache[int, None](10_000)

    def seconds_to_wait(self, client: str) -> float:
        return max(self._of_each.seconds_to_wait(client), self._of_all.seconds_to_wait(_EVERYONE))

    def count(self, client: str, guess: str) -> None:
        """A client that keeps sending an old key learns nothing, so a repeat is free."""
        if hash(guess) not in self._tried:
            self._tried[hash(guess)] = None
            self._of_each.spend(client, 1)
            self._of_all.spend(_EVERYONE, 1)


class Role(IntEnum):
    """Each may do all that those before it may."""

    STRANGER = 0
    """Has no API key, where the server wants one. They may only send a page's events."""
    PAGE = 1
    TRUSTED_NETWORK = 2
    """Counts as the shop's server, but showed no key."""
    SERVER = 3
    ADMIN = 4

    @property
    def is_server(self) -> bool:
        return self >= Role.TRUSTED_NETWORK


SHOP_SERVER = Role.TRUSTED_NETWORK
"""The least role that counts as the shop's server."""


@dataclass(frozen=True, kw_only=True)
class AccessPolicy:
    """The keys that a server takes, and the sites whose pages it lets in."""

    page_keys: tuple[str, ...] = field(default=(), repr=False)
    """They may stand in a page. If there are any, a request for a list needs one."""
    server_keys: tuple[str, ...] = field(default=(), repr=False)
    """They stay on the shop's own servers."""
    origins: frozenset[str] = frozenset()
    trusts_network: bool = False
    distrusts_proxies: bool = False
    """Whether that trust leaves out a request that a proxy has passed on."""
    is_provisional: bool = False
    """Whether it is the strictest of the policies that may hold, until the database tells which."""


class Access:
    def __init__(
        self,
        admin: Admin | None = None,
        policy: AccessPolicy | None = None,
        on_refused_origin: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.admin = admin or Admin()
        self._on_refused_origin = on_refused_origin
        self._guesses = WrongGuesses()
        self.follow(policy or AccessPolicy())

    def follow(self, policy: AccessPolicy) -> None:
        """Call it in the server's loop, so that no request sees half of a change."""
        self.policy = policy
        self._server_keys = [key.encode() for key in policy.server_keys]
        self._origins = policy.origins
        self._keyless = Role.STRANGER if policy.page_keys else Role.PAGE
        self._trusts_network = policy.trusts_network
        secrets = {
            **dict.fromkeys(policy.page_keys, Role.PAGE),
            **dict.fromkeys(policy.server_keys, Role.SERVER),
            self.admin.token: Role.ADMIN,
        }
        # How long it takes to compare digests says nothing about a key.
        self._roles = {_digest(secret): role for secret, role in secrets.items()}

    def role_of(self, headers: Headers, peer: str) -> Role:
        role = self._keyless
        if "Authorization" in headers or "X-Api-Key" in headers or "Cookie" in headers:
            role = max(role, self._role_shown(headers, peer))
        if role is Role.PAGE and self._trusts_network:
            is_page = self._origins and is_cross_site(headers)
            if not (is_page or self._is_from_outside(headers, peer)):
                return Role.TRUSTED_NETWORK
        return role

    def refusal(self, needed: Role, headers: Headers, peer: str, what: str) -> ServiceError:
        """The error for a caller who lacks the role that `what` needs."""
        shown = _keys_in(headers)
        if shown and (slow_down := self._slow_down(headers, peer)):
            return slow_down
        if needed is Role.ADMIN:
            message = "sign in, or send the admin token: `Authorization: Bearer TOKEN`"
        elif needed.is_server and self.policy.is_provisional:
            message = "who may do this depends on the database, which cannot be read; try again"
            return ServiceError(Code.UNAVAILABLE, message)
        elif needed.is_server:
            advice = "another key was sent" if shown else _KEY_ADVICE
            if self._is_from_outside(headers, peer):
                advice = _NO_KEY_ADVICE
            message = f"{what} needs the server key: {advice}"
            if is_client_forwarded(peer, headers):
                message += f" ({FORWARDED_FOR} {client_of(peer, headers)})"
        else:
            message = f"send an API key: {_KEY_ADVICE}"
            message = "the API key is not one of this server's" if shown else message
        return ServiceError(Code.UNAUTHENTICATED, message)

    def shows_other_key(self, headers: Headers) -> bool:
        """Whether the caller shows a key that is no page's. It tells nothing of a right guess."""
        keys = (key for key in _keys_in(headers) if len(key) <= _LONGEST_GUESS)
        return any(self._roles.get(_digest(key)) is not Role.PAGE for key in keys)

    def check_admin_token(self, token: str, headers: Headers, peer: str) -> None:
        if self._role_of_secret(token, headers, peer) is not Role.ADMIN:
            wrong = ServiceError(Code.UNAUTHENTICATED, "that is not this server's admin token")
            raise self._slow_down(headers, peer) or wrong

    def is_user_token(self, userid: str, token: str) -> bool:
        """Whether the shop's server has signed this userid, with any of the server keys."""
        given = token.lower().encode()
        signed = (hmac.digest(key, userid.encode(), "sha256").hex() for key in self._server_keys)
        return any(hmac.compare_digest(right.encode(), given) for right in signed)

    def check_origin(self, headers: Headers) -> None:
        """For a request that changes something, which a browser sends without asking first."""
        if is_cross_site(headers) and not {"*", headers.get("Origin")} & self._origins:
            origin = headers.get("Origin", "")[:100]
            raise ServiceError(
                Code.FORBIDDEN,
                f"pages of {origin!r} are not allowed. If it is your site, allow it on the "
                "console's Set-up page, or start `tinyrec serve` with --allow-origin ORIGIN",
            )

    def cross_origin_headers(self, headers: Headers) -> dict[str, str]:
        """Without them, a browser keeps the reply from the page, which counts as a refusal."""
        if "*" in self._origins:
            origin = "*"
        elif "Origin" not in headers:
            return {"Vary": "Origin"} if self._origins else {}
        elif (origin := headers["Origin"]) not in self._origins:
            if is_cross_site(headers):
                self._on_refused_origin(origin)
            return {"Vary": "Origin"} if self._origins else {}
        return {
            "Vary": "Origin",
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Expose-Headers": "Retry-After, X-Request-Id",
        }

    def _is_from_outside(self, headers: Headers, peer: str) -> bool:
        return self.policy.distrusts_proxies and is_through_proxy(peer, headers)

    def _role_shown(self, headers: Headers, peer: str) -> Role:
        roles = [self._role_of_secret(key, headers, peer) for key in _keys_in(headers)]
        # A browser may send the cookie for a script of another origin, which is no admin.
        if "Cookie" in headers and not ("Origin" in headers and is_cross_site(headers)):
            # Whoever guesses at the token can make the cookie that it would give.
            for found in islice(_SESSION_COOKIE.finditer(headers["Cookie"]), _MOST_COOKIES):
                role = Role.ADMIN if self.admin.is_session(found[0]) else None
                roles.append(self._as_limited(role, found[0], self.admin.token, headers, peer))
        return max(roles, default=Role.STRANGER)

    def _role_of_secret(self, secret: str, headers: Headers, peer: str) -> Role:
        return self._as_limited(self._roles.get(_digest(secret)), secret, secret, headers, peer)

    def _as_limited(
        self, role: Role | None, shown: str, secret: str, headers: Headers, peer: str
    ) -> Role:
        """Past the limit on guesses, a short secret is refused too, or guessing could go on."""
        if role is Role.PAGE or (role and len(secret) >= LONG_SECRET):
            return role
        if self._guesses.seconds_to_wait(client := client_of(peer, headers)):
            return Role.STRANGER
        if not role and len(shown) <= _LONGEST_GUESS:
            self._guesses.count(client, shown)
        return role or Role.STRANGER

    def _slow_down(self, headers: Headers, peer: str) -> ServiceError | None:
        seconds = self._guesses.seconds_to_wait(client_of(peer, headers))
        message = "too many wrong keys or tokens have been tried; wait, and try again"
        return ServiceError(Code.RATE_LIMITED, message, seconds) if seconds else None


def preflight_headers(methods: Iterable[str]) -> dict[str, str]:
    return {
        "Access-Control-Allow-Methods": ", ".join(methods),
        "Access-Control-Allow-Headers": "*, Authorization",  # the star leaves that one out
    }


def _keys_in(headers: Headers) -> list[str]:
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    bearer = token.strip() if scheme.lower() == "bearer" else ""
    return [key for key in (headers.get("X-API-Key"), bearer) if key]


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
