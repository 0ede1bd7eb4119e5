"""The sites that are allowed in the console, beside those of `--allow-origin`."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from msgspec import Struct

from tinyrec.serving.arguments import invalid
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.polled_document import DiskCopy, PolledDocument
from tinyrec.storage.database.records import Document
from tinyrec.storage.database.urls import parse_url
from tinyrec_app.servers.options import ServeOptions

MAX_ORIGINS = 100
MAX_ORIGIN_LENGTH = 300

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::[0-9]{1,5})?")
_USUAL_PORTS = {"http": 80, "https": 443}


class StoredOrigins(Struct, frozen=True):
    """The document's one record."""

    origins: tuple[str, ...] = ()
    has_let_pages_in: bool = False
    """It outlasts the last site, whose pages may have shown everyone the address and an API key."""
    version: int = 1


ALLOWED_ORIGINS = Document[StoredOrigins]("allowed_origins", StoredOrigins)


def is_origin(text: str) -> bool:
    """Whether a browser might send it as `Origin`, for a page that can be allowed."""
    return len(text) <= MAX_ORIGIN_LENGTH and bool(_ORIGIN.fullmatch(text))


def origin_of(address: str) -> str:
    """The origin of an address as people paste it: `Shop.example/cart` is `https://shop.example`."""
    text = address.strip()
    with suppress(ValueError):
        parts = urlsplit(text if re.match(r"[\w+.-]+://", text) else f"//{text.removeprefix('//')}")
        host = (parts.hostname or "").encode("idna").decode()
        scheme = parts.scheme or ("http" if _is_local_name(host) else "https")
        port = "" if parts.port in (None, _USUAL_PORTS.get(scheme)) else f":{parts.port}"
        origin = f"{scheme}://[{host}]{port}" if ":" in host else f"{scheme}://{host}{port}"
        # A lone word is more likely a slip than a host, and a name before @ an e-mail address.
        is_plain = parts.scheme or (("." in host or _is_local_name(host)) and not parts.username)
        if is_plain and is_origin(origin):
            return origin
    raise invalid(f"{text[:100]!r} is not the address of one site, such as https://shop.example")


def _is_local_name(host: str) -> bool:
    """Such hosts seldom have a certificate."""
    with suppress(ValueError):
        return bool(ip_address(host))
    return host.rpartition(".")[2] == "localhost"


def has_let_pages_in(options: ServeOptions) -> bool:
    """As the copy on this server's disk has it."""
    with suppress(DatabaseError):
        packed = _copy(options).read()
        return _only(ALLOWED_ORIGINS.unpack(packed.parts if packed else ())).has_let_pages_in
    return False


class AllowedOrigins:
    """The stored sites, as a mixer follows and changes them. With the database away, they stay."""

    def __init__(self, options: ServeOptions, on_change: Callable[[StoredOrigins], None]) -> None:
        def take(records: list[StoredOrigins]) -> StoredOrigins:
            on_change(stored := _only(records))
            return stored

        self._url = parse_url(options.database_url)
        self._document = PolledDocument(self._url, ALLOWED_ORIGINS, take, _copy(options))
        self.poller = self._document.poller

    def current(self) -> StoredOrigins:
        """Read from the database now. Raise DatabaseError if that is away, or has lost them."""
        self.poller.poll()
        if self._document.trouble or self._document.value is None:
            raise DatabaseError(self._document.trouble)
        return self._document.value

    def add(self, origin: str) -> None:
        def added(origins: tuple[str, ...]) -> tuple[str, ...]:
            if origin in origins:
                return origins
            if len(origins) >= MAX_ORIGINS:
                raise invalid(f"at most {MAX_ORIGINS} sites can be allowed here. Remove one first")
            return (*origins, origin)

        self.current()
        self._change(added)

    def remove(self, origin: str) -> None:
        if origin in self.current().origins:
            self._change(lambda origins: tuple(one for one in origins if one != origin))

    def _change(self, change: Callable[[tuple[str, ...]], tuple[str, ...]]) -> None:
        from tinyrec.storage.database.connections import Database  # slow to import, and large
        from tinyrec.storage.database.documents import changing
        from tinyrec.storage.database.versions import migrate

        with closing(Database(self._url)) as database:
            migrate(database)
            with database.writing() as connection, changing(connection, ALLOWED_ORIGINS) as records:
                records[:] = [StoredOrigins(change(_only(records).origins), has_let_pages_in=True)]
        self.poller.poll()


def _only(records: list[StoredOrigins]) -> StoredOrigins:
    return records[0] if records else StoredOrigins()


def _copy(options: ServeOptions) -> DiskCopy:
    return DiskCopy(parse_url(options.database_url), options.rules_copy, ALLOWED_ORIGINS.name)
