"""Who may call the API: holders of a key, and the pages of some sites."""

import hashlib
from collections.abc import Iterable, Mapping

from serving.admin import Admin, bearer
from serving.errors import Code, ServiceError

PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET, HEAD",
    "Access-Control-Allow-Headers": "*, Authorization",  # the star leaves that one out
}


class Access:
    def __init__(
        self, api_keys: Iterable[str] = (), origins: Iterable[str] = (), admin: Admin | None = None
    ) -> None:
        self.admin = admin or Admin()
        # How long it takes to compare digests says nothing about a key.
        self._digests = frozenset(map(_digest, api_keys))
        self._origins = frozenset(origins)

    def check_key(self, headers: Mapping[str, str]) -> None:
        """With no keys set, anyone may call. An admin needs none."""
        if not self._digests:
            return
        key = headers.get("X-API-Key") or bearer(headers)
        if _digest(key) in self._digests or self.admin.is_signed_in(headers):
            return
        if not key:
            raise ServiceError(Code.UNAUTHENTICATED, "send an API key: `Authorization: Bearer KEY`")
        raise ServiceError(Code.UNAUTHENTICATED, "the API key is not one of this server's")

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


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
