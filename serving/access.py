"""Who may call the API: holders of a key, and the pages of some sites."""

import hashlib
from collections.abc import Iterable, Mapping

from serving.admin import Admin, bearer, is_cross_site
from serving.errors import Code, ServiceError


def preflight_headers(methods: Iterable[str]) -> dict[str, str]:
    return {
        "Access-Control-Allow-Methods": ", ".join(methods),
        "Access-Control-Allow-Headers": "*, Authorization",  # the star leaves that one out
    }


class Access:
    def __init__(
        self,
        api_keys: Iterable[str] = (),
        origins: Iterable[str] = (),
        admin: Admin | None = None,
        server_keys: Iterable[str] = (),
    ) -> None:
        """An API key may stand in a page. A server key stays on the shop's own servers."""
        self.admin = admin or Admin()
        # How long it takes to compare digests says nothing about a key.
        self._digests = frozenset(map(_digest, api_keys))
        self._server_digests = frozenset(map(_digest, server_keys))
        self._origins = frozenset(origins)

    def check_key(self, headers: Mapping[str, str]) -> None:
        """With no keys set, anyone may call. An admin needs none."""
        if self._has_key(headers):
            return
        if not _key_in(headers):
            raise ServiceError(Code.UNAUTHENTICATED, "send an API key: `Authorization: Bearer KEY`")
        raise ServiceError(Code.UNAUTHENTICATED, "the API key is not one of this server's")

    def has_server_key(self, headers: Mapping[str, str]) -> bool:
        return _digest(_key_in(headers)) in self._server_digests or self.admin.is_signed_in(headers)

    def is_server(self, headers: Mapping[str, str]) -> bool:
        """With no server key set, whoever may call the API counts as the shop's server."""
        return self.has_server_key(headers) if self._server_digests else self._has_key(headers)

    def check_server(self, headers: Mapping[str, str], what: str) -> None:
        if not self.is_server(headers):
            kind = "a server key" if self._server_digests else "an API key"
            message = f"{what} need {kind} of this server's: `Authorization: Bearer KEY`"
            raise ServiceError(Code.UNAUTHENTICATED, message)

    def check_origin(self, headers: Mapping[str, str]) -> None:
        """For a request that changes something, which a browser sends without asking first."""
        if is_cross_site(headers) and not {"*", headers.get("Origin")} & self._origins:
            origin = headers.get("Origin", "")[:100]
            raise ServiceError(
                Code.FORBIDDEN,
                f"pages of {origin!r} are not allowed. If it is your site, start `tinyrec serve` "
                "with --allow-origin ORIGIN",
            )

    def cross_origin_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        if not self._origins:
            return {}
        origin = "*" if "*" in self._origins else headers.get("Origin", "")
        if origin not in self._origins:
            return {"Vary": "Origin"}
        return {
            "Vary": "Origin",
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Expose-Headers": "Retry-After, X-Request-Id",
        }

    def _has_key(self, headers: Mapping[str, str]) -> bool:
        return (
            not self._digests
            or _digest(_key_in(headers)) in self._digests
            or self.has_server_key(headers)
        )


def _key_in(headers: Mapping[str, str]) -> str:
    return headers.get("X-API-Key") or bearer(headers)


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
