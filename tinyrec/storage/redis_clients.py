"""Redis clients that fail at once. Redis can always be done without, so nothing waits for it."""

import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import redis
import redis.asyncio

from tinyrec.storage.tls import FILE_OPTIONS, TlsFiles

_WRITE_SECONDS = 5


def check_url(url: str) -> None:
    """Raise ValueError. The library's own messages may quote part of a password."""
    try:
        parts = urlsplit(url)
        parse_qsl(parts.query, strict_parsing=True)
        # The library would take the start of such a password for a port, and show it in errors.
        if parts.fragment or (parts.scheme != "unix" and "@" in parts.path):
            raise ValueError
        with connect(url) as client:
            client.connection_pool.make_connection()
    except (TypeError, ValueError, redis.RedisError):
        raise ValueError(
            "expected redis://[USER]:PASSWORD@HOST[:PORT][/DB], rediss:// for TLS, or "
            "unix:///PATH, with any / ? # or % in the password percent-encoded. "
            f"The options of rediss:// are {', '.join(FILE_OPTIONS)}."
        ) from None


def connect(url: str, timeout_seconds: float = _WRITE_SECONDS) -> redis.Redis:
    kinds = {"redis": _PlainConnection, "rediss": _TlsConnection}
    return redis.Redis.from_url(url, **_options(url, timeout_seconds, kinds))


def connect_async(url: str, timeout_seconds: float) -> redis.asyncio.Redis:
    kinds = {"rediss": _AsyncTlsConnection}
    return redis.asyncio.Redis.from_url(url, **_options(url, timeout_seconds, kinds))


def _options(url: str, timeout_seconds: float, kinds: Mapping[str, type]) -> dict[str, Any]:
    """`kinds` has the class of connection for each scheme that needs its own."""
    parts = urlsplit(url)
    given = parse_qsl(parts.query, keep_blank_values=True)
    options: dict[str, Any] = {
        # The library drops an empty value, as from an unset variable, and would trust other CAs.
        **{name: value for name, value in given if name in FILE_OPTIONS},
        "socket_timeout": timeout_seconds,
        "socket_connect_timeout": timeout_seconds,
        "decode_responses": True,
        "protocol": 2,
    }
    return options | ({"connection_class": kinds[parts.scheme]} if parts.scheme in kinds else {})


def _take_files(options: dict[str, Any]) -> TlsFiles | None:
    """With none, the library's own TLS is used, which verifies against the system's CAs."""
    files = {name: options.pop(name) for name in FILE_OPTIONS if name in options}
    return TlsFiles(**files) if files else None


@contextmanager
def _explaining_hang_up(host: str, port: int, advice: str) -> Iterator[None]:
    try:
        yield
    except redis.ConnectionError as error:
        # The subclasses are Redis's own answers, such as that the password is wrong.
        if type(error) is not redis.ConnectionError or "max number of clients" in str(error):
            raise
        raise redis.ConnectionError(f"{host}:{port}: it hangs up at once. {advice}") from None


class _PlainConnection(redis.Connection):
    def on_connect_check_health(self, check_health: bool = True) -> None:
        with _explaining_hang_up(self.host, self.port, "If this port wants TLS, use rediss://"):
            super().on_connect_check_health(check_health)


class _TlsConnection(redis.SSLConnection):
    """It names why TLS fails. It trusts `ssl_ca` alone, where the library adds the system's CAs."""

    def __init__(self, **options: Any) -> None:
        self._files = _take_files(options)
        super().__init__(**options)

    def _wrap_socket_with_ssl(self, sock: socket.socket) -> Any:
        try:
            if not self._files:
                return super()._wrap_socket_with_ssl(sock)  # type: ignore[no-untyped-call]
            return self._files.context().wrap_socket(sock, server_hostname=self.host)
        except (ssl.SSLError, TimeoutError, ConnectionError) as error:
            raise self._failure(
                error, "it does not answer in TLS. Is this its port for TLS?"
            ) from None
        except OSError as error:
            raise self._failure(error, str(error.strerror)) from None

    def on_connect_check_health(self, check_health: bool = True) -> None:
        """In TLS 1.3, a client's certificate is refused only after the handshake."""
        # Its reason arrives only now and then, and a cause that changes is logged each time.
        advice = "It may want a client certificate, or another, in ssl_cert"
        with _explaining_hang_up(self.host, self.port, advice):
            super().on_connect_check_health(check_health)

    def _failure(self, error: OSError, otherwise: str) -> redis.ConnectionError:
        cause = isinstance(error, ssl.SSLError) and (self._files or TlsFiles()).explain(error)
        return redis.ConnectionError(f"{self.host}:{self.port}: {cause or otherwise}")


class _AsyncTlsConnection(redis.asyncio.SSLConnection):
    def __init__(self, **options: Any) -> None:
        self._files = _take_files(options)
        super().__init__(**options)

    def _connection_arguments(self) -> Mapping[str, Any]:
        if not self._files:
            return super()._connection_arguments()
        return {"host": self.host, "port": self.port, "ssl": self._files.context()}
