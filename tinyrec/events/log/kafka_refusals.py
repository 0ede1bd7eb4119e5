"""Finds out why Kafka turns a client away.

Kafka's client only tries again until its time runs out. It has one error for an untrusted
certificate and for another host's, and none for a port that wants TLS or a login. So the brokers
are asked directly, with a request that has no secret in it.
"""

import re
import socket
import ssl
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from tinyrec.events.log.addresses import KafkaAddress

_PROBE_SECONDS = 2
_LOGIN_SECONDS = 3
_METADATA_SECONDS = 0.5
_SASL_HANDSHAKE = 17
_UNSUPPORTED_MECHANISM = 33
_NO_SASL_HERE = 34
_TLS_ALERT = b"\x15\x03"
_BROKERS_ERROR = re.compile(r"\w+://\[?(\S+?)\]?:(\d+)/\w+: (.*?)(?: \(after \d+ms|$)")
"""A host, a port and the cause, without the timing that would make each error look new."""


def find_refusal(address: KafkaAddress, settings: dict[str, Any]) -> str:
    """The cause in words. It is empty if Kafka lets the client in, or is merely away."""
    causes = _probe_all(address, address.servers).values()
    if "" not in causes:
        return next(filter(None, causes), "")
    errors: list[KafkaError] = []
    client = AdminClient(settings, error_cb=errors.append)
    deadline = time.monotonic() + _LOGIN_SECONDS
    while time.monotonic() < deadline:
        try:
            brokers = client.list_topics(address.topic, _METADATA_SECONDS).brokers.values()
        except KafkaException:
            client.poll(0)
            if cause := next(filter(None, (_explain(address, error) for error in errors)), ""):
                return cause
        else:
            return _probe_brokers(address, [(str(one.host), one.port) for one in brokers])
    return ""


def _explain(address: KafkaAddress, error: KafkaError) -> str:
    if error.code() == KafkaError._AUTHENTICATION and "SASL authentication error" in error.str():
        return "it refuses the user name or the password"
    if error.code() == KafkaError._SSL and (match := _BROKERS_ERROR.match(error.str())):
        host, port, text = match.groups()
        return _probe_brokers(address, [(host, int(port))]) or text
    return ""


def _probe_brokers(address: KafkaAddress, brokers: list[tuple[str, int]]) -> str:
    """A client goes on to the names that the brokers advertise, which may not be those given."""
    causes = _probe_all(address, brokers).items()
    return next((f"broker {host}:{port}: {why}" for (host, port), why in causes if why), "")


def _probe_all(
    address: KafkaAddress, servers: list[tuple[str, int]]
) -> dict[tuple[str, int], str | None]:
    with ThreadPoolExecutor(16) as threads:
        return dict(zip(servers, threads.map(partial(_probe, address), servers), strict=True))


def _probe(address: KafkaAddress, server: tuple[str, int]) -> str | None:
    """What about this port does not suit the address. None if it gives no answer."""
    try:
        tls = address.tls.context() if address.tls else None
        reply = _ask_for_mechanisms(server, address.mechanism, tls)
    except TimeoutError:
        return None
    except (OSError, UnicodeError) as error:
        if address.tls and isinstance(error, ssl.SSLError) and (why := address.tls.explain(error)):
            return why
        reply = b""
    if not (answer := _read_mechanisms(reply)):
        return _other_protocol(address, server, reply)
    code, mechanisms = answer
    if code == _NO_SASL_HERE and address.user:
        return "this port takes no password. Leave out USER:PASSWORD@, or use its port for SASL"
    if code in (0, _UNSUPPORTED_MECHANISM) and not address.user:
        return "it wants a login. Use kafkas://USER:PASSWORD@HOST:PORT"
    if code == _UNSUPPORTED_MECHANISM:
        offered = " or ".join(sorted(mechanisms)).lower()
        return f"it does not offer {address.mechanism}. Set the option sasl to {offered}"
    return ""


def _other_protocol(address: KafkaAddress, server: tuple[str, int], reply: bytes) -> str | None:
    """A broker that is stopping hangs up too, so this needs an answer in the other protocol."""
    if reply.startswith(_TLS_ALERT):
        return "this port wants TLS. Use kafkas://"
    if address.tls:
        with suppress(OSError, UnicodeError):
            if _read_mechanisms(_ask_for_mechanisms(server, address.mechanism, None)):
                return "this port has no TLS. Use its port for TLS"
    return None


def _ask_for_mechanisms(
    server: tuple[str, int], mechanism: str, tls: ssl.SSLContext | None
) -> bytes:
    """Send a SaslHandshake request, which every kind of port answers before any login."""
    request = struct.pack(">hhi", _SASL_HANDSHAKE, 1, 0) + _string("tinyrec") + _string(mechanism)
    with ExitStack() as stack:
        link = stack.enter_context(socket.create_connection(server, _PROBE_SECONDS))
        if tls:
            link = stack.enter_context(tls.wrap_socket(link, server_hostname=server[0]))
        with suppress(ConnectionError, ssl.SSLEOFError):  # its reason may still be there to read
            link.sendall(struct.pack(">i", len(request)) + request)
        stream = stack.enter_context(link.makefile("rb"))
        size = stream.read(4)
        return size + stream.read(int.from_bytes(size)) if size.startswith(b"\0\0") else size


def _string(text: str) -> bytes:
    return struct.pack(">h", len(text)) + text.encode()


def _read_mechanisms(reply: bytes) -> tuple[int, list[str]] | None:
    """The reply's error code and SASL mechanisms. None if it is no such reply."""
    with suppress(struct.error):
        _size, _request, code, _count = struct.unpack_from(">iihi", reply)
        # Each name follows its length, whose first byte is 0.
        return code, [name.decode() for name in re.findall(rb"\0.([\w-]+)", reply[14:], re.DOTALL)]
    return None
