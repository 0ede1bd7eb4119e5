"""The checklist of docs/one-server.md, which `tinyrec doctor --public-url` goes through.

It calls only the public address that it is given, and the mixer's port on loopback.
"""

import shlex
import shutil
import ssl
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from socket import ntohl
from typing import NamedTuple
from urllib.parse import urlsplit

from hbase_schema.rows import CLICKS
from tinyrec.people.build_input import stored_position
from tinyrec.readers.progress import Unwatched
from tinyrec.serving.access import FORWARDED_FOR
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import SqliteUrl, Url
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.store import Store, within
from tinyrec_app.backups import archive
from tinyrec_app.backups.errors import BackupError
from tinyrec_app.backups.folder import dated_backups
from tinyrec_app.doctor import CHECK_SECONDS, Diagnosis
from tinyrec_app.refresh import inputs_of
from tinyrec_app.servers.options import LOOPBACK

_REPLY_SECONDS = 15
"""Longer than a proxy waits for a mixer that is down, so that the proxy's answer is heard."""
_MOST_REPLY_BYTES = 4096
_FOR_THE_SHOP = "/api/v1/reports/live"
_NOT_FOR_STRANGERS = {
    _FOR_THE_SHOP: "the shop's server",
    "/admin/v1/generations/clicks": "an admin",
}
_VALIDITY = ("notBefore", "notAfter")
_LEAST_CERTIFICATE_DAYS = 14
_LEAST_CERTIFICATE_SHARE = 0.2
"""Of its life, for a short one. It is usual to renew when a third is left."""
_LISTENING = "0A"
_OLDEST_BACKUP = timedelta(hours=26)
_OVERDUE_SECONDS = 86_400
_SPARE_BYTES = 1 << 30
_SEE_LOG = "See `journalctl -u tinyrec`"
_MAKE_ONE = "Run `systemctl start tinyrec-backup`, and see that tinyrec-backup.timer is enabled"
_SEE_TIMER = "See `journalctl -u tinyrec-backup`, and that tinyrec-backup.timer is enabled"


@dataclass(frozen=True, kw_only=True)
class ServerSetUp:
    """A server on this machine, as its settings describe it."""

    public_url: str
    shop_origin: str | None
    port: int
    private_files: tuple[Path, ...]
    backups: Path | None
    rebuild_seconds: int
    store: Store
    database: Url


class _Reply(NamedTuple):
    status: int
    headers: HTTPMessage
    text: str

    @property
    def is_from_mixer(self) -> bool:
        return "X-Request-Id" in self.headers

    @property
    def is_kept_back_by_proxy(self) -> bool:
        return (
            HTTPStatus.UNAUTHORIZED <= self.status <= HTTPStatus.NOT_FOUND
            and not self.is_from_mixer
        )


def check_server(server: ServerSetUp) -> Iterator[Diagnosis]:
    """Once the public address fails, the other checks that go through it are left out."""
    yield check_port(server.port)
    yield check_ready(server.port)
    try:
        yield (tls := check_tls(server.public_url))
        if tls.status == "ok":
            yield check_strangers(server.public_url)
            yield check_addresses(server.public_url)
            yield check_console(server.public_url)
            yield check_shop(server.public_url, server.shop_origin)
    except (OSError, HTTPException) as error:
        advice = "Check the name in DNS and in the Caddyfile, and see `journalctl -u caddy`"
        if isinstance(error, ssl.SSLCertVerificationError):
            advice += ". For a private CA, name its file in SSL_CERT_FILE"
        yield Diagnosis("failed", "tls", f"{server.public_url}: {_cause(error)}", advice)
    yield check_secrets([*server.private_files, *_backups_in(server.backups)])
    yield check_backup(server.backups)
    yield check_rebuilds(server.store, server.database, server.rebuild_seconds)
    yield check_room(server.store, server.database, server.backups)


def check_port(port: int) -> Diagnosis:
    if not (addresses := _listeners_on(port)):
        advice = f"Start the server, or mend --port. {_SEE_LOG}"
        return Diagnosis("failed", "port", f"nothing listens on port {port}", advice)
    if public := [str(address) for address in addresses if not address.is_loopback]:
        message = f"port {port} is open on {public[0]}, so callers can go around the proxy"
        return Diagnosis("failed", "port", message, f"Serve with --host {LOOPBACK}")
    return Diagnosis("ok", "port", f"{port} is open only on loopback")


def _listeners_on(port: int) -> list[IPv4Address | IPv6Address]:
    """Linux lists each address as 32-bit words in hexadecimal, in the machine's byte order."""
    found = []
    for table in Path("/proc/net").glob("tcp*"):
        for line in table.read_text().splitlines()[1:]:
            _, local, _, state, *_ = line.split()
            words, _, its_port = local.partition(":")
            if state == _LISTENING and int(its_port, 16) == port:
                parts = (ntohl(int(words[at : at + 8], 16)) for at in range(0, len(words), 8))
                found.append(ip_address(b"".join(part.to_bytes(4) for part in parts)))
    return found


def check_ready(port: int) -> Diagnosis:
    try:
        reply = _get(f"http://{LOOPBACK}:{port}", "/readyz")
    except (OSError, HTTPException) as error:
        return Diagnosis("failed", "ready", f"port {port}: {_cause(error)}", _SEE_LOG)
    if not (reply.status == HTTPStatus.OK and reply.is_from_mixer):
        return Diagnosis("failed", "ready", f"/readyz says {reply.status} {reply.text}", _SEE_LOG)
    return Diagnosis("ok", "ready", "the server can use all that it depends on")


def check_tls(url: str) -> Diagnosis:
    if not url.startswith("https:"):
        return Diagnosis("failed", "tls", f"{url} has no TLS", "Put the server behind a proxy")
    with closing(_connection(url)) as connection:
        connection.connect()
        assert isinstance(connection.sock, ssl.SSLSocket)
        certificate = connection.sock.getpeercert() or {}
    starts, ends = (ssl.cert_time_to_seconds(str(certificate[at])) for at in _VALIDITY)
    days, life = (ends - time.time()) / 86_400, (ends - starts) / 86_400
    left = f"its certificate has {days:.1f} days left"
    if days < min(_LEAST_CERTIFICATE_DAYS, _LEAST_CERTIFICATE_SHARE * life):
        advice = "`journalctl -u caddy` says why it was not renewed"
        return Diagnosis("failed", "tls", f"{url} is about to be refused: {left}", advice)
    if not (reply := _get(url, "/slot.js")).is_from_mixer:
        message = f"{url} answers {reply.status}, and not from tinyrec"
        return Diagnosis("failed", "tls", message, "Start the server, or mend the proxy's port")
    return Diagnosis("ok", "tls", f"{url} answers, and {left}")


def check_strangers(url: str) -> Diagnosis:
    for path, role in _NOT_FOR_STRANGERS.items():
        reply = _get(url, path)
        is_refused = reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        if not (is_refused or reply.is_kept_back_by_proxy):
            message = (
                f"anyone may be able to act as {role}: with no key, {path} gives {reply.status}"
            )
            advice = "Serve with a server key and no --trust-network, and let the proxy add no key"
            return Diagnosis("failed", "strangers", message, advice)
    if _get(url, "/metrics").is_from_mixer:
        advice = "Have the proxy answer 404 there"
        return Diagnosis("failed", "strangers", "anyone can read /metrics", advice)
    return Diagnosis("ok", "strangers", "they are neither the shop's server nor admins")


def check_addresses(url: str) -> Diagnosis:
    """A proxy that drops this header, or passes it on as it is, leaves the mixer no address."""
    reply = _get(url, _FOR_THE_SHOP, {"X-Forwarded-For": "unknown"})
    if not (reply.status == HTTPStatus.UNAUTHORIZED and reply.is_from_mixer):
        message = f"not checked, since {_FOR_THE_SHOP} did not ask for a key"
        return Diagnosis("warning", "addresses", message, "Mend `strangers` first, if it fails")
    if FORWARDED_FOR not in reply.text:
        message = (
            "the mixer does not learn callers' addresses, so its limits cannot tell them apart"
        )
        return Diagnosis("failed", "addresses", message, "Have the proxy set X-Forwarded-For")
    return Diagnosis("ok", "addresses", "limits go by each caller's own")


def check_console(url: str) -> Diagnosis:
    if (reply := _get(url, "/")).is_kept_back_by_proxy:
        return Diagnosis("ok", "console", "the proxy keeps it private")
    if reply.status != HTTPStatus.UNAUTHORIZED:  # which comes with the page that signs in
        advice = f"Serve with --allow-host {urlsplit(url).hostname}"
        return Diagnosis("failed", "console", f"{url}/ answers {reply.status}", advice)
    return Diagnosis("ok", "console", f"it is at {url}/")


def check_shop(url: str, origin: str | None) -> Diagnosis:
    if not origin:
        return Diagnosis("warning", "shop", "not checked", "Name your site with --shop-url")
    allowed = _get(url, "/slot.js", {"Origin": origin}).headers["Access-Control-Allow-Origin"]
    advice = f"Serve with --allow-origin {origin}, or allow it on the console's Set-up page"
    if allowed == "*":
        return Diagnosis("warning", "shop", "every site's pages may call the API", advice)
    if allowed != origin:
        return Diagnosis("failed", "shop", f"the pages of {origin} are refused", advice)
    return Diagnosis("ok", "shop", f"the pages of {origin} may call the API")


def check_secrets(files: list[Path]) -> Diagnosis:
    found = [file for file in files if file.exists()]
    others = stat.S_IRWXG | stat.S_IRWXO
    if shared := shlex.join(str(file) for file in found if file.stat().st_mode & others):
        advice = f"Run `chmod 600 {shared}`"
        return Diagnosis("failed", "secrets", f"open to other users: {shared}", advice)
    return Diagnosis("ok", "secrets", f"their files are private. Files: {len(found)}")


def check_backup(folder: Path | None) -> Diagnosis:
    if not folder:
        return Diagnosis("failed", "backup", "none is known", "Name their folder with --backups")
    try:
        if not (files := dated_backups(folder)):
            return Diagnosis("failed", "backup", f"{folder} has none", _MAKE_ONE)
        manifest = archive.unpack(files[0], None, Unwatched())
    except BackupError as error:
        return Diagnosis("failed", "backup", str(error), "Make another, and check the disk")
    except OSError as error:
        advice = "Make that folder or mend --backups, and see that this user may read there"
        return Diagnosis("failed", "backup", f"{error.filename or folder}: {_cause(error)}", advice)
    age = datetime.now(UTC) - manifest.made_at
    message = f"{files[0]} is whole, and {age / timedelta(hours=1):.1f} hours old"
    if abs(age) > _OLDEST_BACKUP:  # one that is dated ahead would hide all later ones
        return Diagnosis("failed", "backup", message, _SEE_TIMER)
    return Diagnosis("ok", "backup", message)


def check_rebuilds(store: Store, database: Url, every: int) -> Diagnosis:
    try:
        with within(CHECK_SECONDS):
            catalog = store.catalog(CLICKS)
        position = stored_position(database)
    except (DatabaseError, StoreError) as error:
        return Diagnosis("failed", "schedule", f"not checked: {error}", "Mend that first")
    if catalog.has_failed_refresh:
        return Diagnosis("failed", "schedule", str(catalog.refresh), "Mend what it names")
    if catalog.refresh and catalog.refresh.has_own_schedule:
        every = every or catalog.refresh.every
    if not every:
        return Diagnosis("failed", "schedule", "rebuilds are off", "Set --rebuild-every")
    inputs = inputs_of(catalog.generations[0]) if catalog.generations else None
    has_news = any(position) and position != (inputs and inputs.stored)
    if has_news and catalog.seconds_until_refresh(every) < -_OVERDUE_SECONDS:
        # Not a failure, since a quiet shop's first event in days may have come a minute ago.
        message = "new events or orders wait, and no rebuild has begun for over a day"
        return Diagnosis("warning", "schedule", message, f"If that stays so: {_SEE_LOG}")
    return Diagnosis("ok", "schedule", f"new data is built every {timedelta(seconds=every)}")


def check_room(store: Store, database: Url, backups: Path | None) -> Diagnosis:
    """A rebuild or a backup writes the data once more, and a backup then packs that copy."""
    folders = {
        store.local_folder,
        database.path.parent if isinstance(database, SqliteUrl) else None,
    }
    data = {folder.resolve() for folder in folders if folder and folder.is_dir()}
    files = [file for folder in data for file in folder.iterdir()] + _backups_in(backups)[:1]
    needed = _SPARE_BYTES + 2 * sum(map(_size_of, files))
    places = [Path.cwd(), *sorted(data), *([backups] if backups and backups.is_dir() else [])]
    tightest = min(places, key=lambda place: shutil.disk_usage(place).free)
    free = shutil.disk_usage(tightest).free
    message = f"{tightest} has {free / 2**30:,.1f} GiB free, and needs {needed / 2**30:,.1f}"
    if free < needed:
        return Diagnosis("failed", "room", message, "Make room there, or keep fewer backups")
    return Diagnosis("ok", "room", message)


def _size_of(file: Path) -> int:
    with suppress(FileNotFoundError):  # a build has just dropped it
        return file.stat().st_size
    return 0


def _backups_in(folder: Path | None) -> list[Path]:
    with suppress(OSError):  # which `check_backup` reports
        return dated_backups(folder) if folder else []
    return []


def _connection(url: str) -> HTTPConnection:
    parts = urlsplit(url)
    if parts.scheme == "http":
        return HTTPConnection(parts.netloc, timeout=_REPLY_SECONDS)
    context = ssl.create_default_context()
    return HTTPSConnection(parts.netloc, timeout=_REPLY_SECONDS, context=context)


def _get(url: str, path: str, headers: Mapping[str, str] = {}) -> _Reply:
    """As a stranger asks: with no key. No redirect is followed."""
    with closing(_connection(url)) as connection:
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            text = response.read(_MOST_REPLY_BYTES).decode(errors="replace")
            return _Reply(response.status, response.headers, text)


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is refused: {error.verify_message}"
    return str(getattr(error, "strerror", None) or error)
