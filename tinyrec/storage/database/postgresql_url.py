"""A PostgreSQL URL, in the forms that hosts and other programs give it."""

import errno
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlencode

OWN_SCHEMA = "tinyrec"

_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl", "passfile")
_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_FOR_THE_DRIVER = {
    *("sslmode", *_FILES, "sslnegotiation", "channel_binding", "gssencmode", "require_auth"),
    *("target_session_attrs", "connect_timeout", "application_name", "options"),
}
_OF_OTHER_PROGRAMS = {
    *("pgbouncer", "connection_limit", "pool_timeout", "pool", "supa"),
    *("serverVersion", "charset", "encoding", "client_encoding"),
}
"""Prisma, Rails, Doctrine and some hosts add these, and they mean nothing here."""
_SCHEMA_OPTIONS = ("schema", "currentSchema", "search_path")
_SYSTEM = "system"
_LONGEST_NAME = 63

POSTGRESQL_FORM = (
    "postgresql://USER:PASSWORD@HOST[:PORT]/DATABASE, with any / ? # or % in the password "
    f"percent-encoded. PostgreSQL's options are schema, host, {', '.join(sorted(_FOR_THE_DRIVER))}."
)
POSTGRESQL_SCHEME = re.compile(r"(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://")
_URL = re.compile(
    POSTGRESQL_SCHEME.pattern + r"(?:(?P<user>[^:/?#]*)(?::(?P<password>[^/?#]*))?@)?"
    r"(?P<hosts>[^/?#@]*)/(?P<dbname>[^/?#@]*)(?:\?(?P<query>[^#]*))?"
)
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]]*))(?::(\d*))?")


@dataclass(frozen=True)
class PostgresqlUrl:
    servers: tuple[tuple[str, int], ...]
    """Hosts and ports, tried in turn. A host may be a socket's folder, or empty for the usual."""
    database: str
    user: str
    password: str = field(repr=False)
    named_schema: str
    options: dict[str, str]

    @property
    def schema(self) -> str:
        """Where tinyrec's own tables are, which by default is apart from the shop's."""
        return self.named_schema or OWN_SCHEMA

    def __str__(self) -> str:
        return self._spelled("", {} if self.schema == OWN_SCHEMA else {"schema": self.schema})

    def with_password(self, password: str) -> str:
        schema = {"schema": self.named_schema} if self.named_schema else {}
        return self._spelled(f"{quote(self.user, safe='')}:{password}@", schema | self.options)

    def driver_options(self) -> dict[str, str]:
        """The options as libpq takes them. Left to itself, it passes over a missing file."""
        hosts, ports = zip(*self.servers, strict=True)
        given = {"host": ",".join(hosts), "port": ",".join(map(str, ports))}
        given |= {"dbname": self.database, "user": self.user, "password": self.password}
        if len(self.servers) > 1:
            given["target_session_attrs"] = "read-write"
        given |= self.options | self._tls()
        for option in filter(given.__contains__, _FILES):
            given[option] = str(Path(given[option]).expanduser())
            if not Path(given[option]).is_file():
                raise FileNotFoundError(errno.ENOENT, f"{option} names no file", given[option])
        return {option: value for option, value in given.items() if value}

    def _tls(self) -> dict[str, str]:
        """With `sslrootcert`, the certificate must also name the host, unless that is waived."""
        mode, authority = self.options.get("sslmode"), self.options.get("sslrootcert")
        chosen = {"sslpassword": "none"}  # or OpenSSL would prompt for one
        if authority is not None:
            chosen["sslmode"] = "verify-ca" if mode == "verify-ca" else "verify-full"
        elif self.options.keys() & {"sslcert", "sslkey"} and mode not in _MODES[3:]:
            chosen["sslmode"] = "require"
        if authority == _SYSTEM:  # the OpenSSL that comes with the driver does not know where
            paths = ssl.get_default_verify_paths()
            chosen |= {
                "sslrootcert": paths.cafile or paths.openssl_cafile,
                "sslmode": "verify-full",
            }
        return chosen

    def _spelled(self, account: str, options: dict[str, str]) -> str:
        servers = ",".join(
            f"[{host}]:{port}" if ":" in host else f"{quote(host, safe='')}:{port}"
            for host, port in self.servers
        )
        query = f"?{urlencode(options, safe='/', quote_via=quote)}" if options else ""
        return f"postgresql://{account}{servers}/{quote(self.database, safe='')}{query}"


def parse_postgresql_url(text: str) -> PostgresqlUrl:
    """Raise ValueError, which repeats no part of the text, since any may be of a password."""
    wrong = ValueError(f"expected {POSTGRESQL_FORM}")
    if not (match := _URL.fullmatch(text)) or "\0" in unquote(text):
        raise wrong
    pairs = [pair.partition("=") for pair in (match["query"] or "").split("&") if pair]
    options = {name: unquote(value) for name, _, value in pairs if name not in _OF_OTHER_PROGRAMS}
    user, password, database = (
        options.pop(name, unquote(match[name] or "")) for name in ("user", "password", "dbname")
    )
    schemas = [options.pop(name) for name in _SCHEMA_OPTIONS if name in options]
    schemas += re.findall(r"search_path=(\S+)", options.get("options", ""))
    schema = next(iter(schemas), "").partition(",")[0].strip('"')
    servers = _servers(match["hosts"], options.pop("host", None), options.pop("port", None))
    if not (servers and database) or not options.keys() <= _FOR_THE_DRIVER:
        raise wrong
    if len(schema.encode()) > _LONGEST_NAME or not re.fullmatch(r"[\w -]*", schema):
        raise ValueError(f"a schema's name is up to {_LONGEST_NAME} letters, digits, _ and -.")
    if (mode := options.get("sslmode", "prefer")) not in _MODES:
        raise ValueError(f"sslmode is one of {', '.join(_MODES)}.")
    if mode == "disable" and options.keys() & {"sslrootcert", "sslcert", "sslkey"}:
        raise ValueError("with sslmode=disable, the certificates in the URL would not be used.")
    return PostgresqlUrl(servers, database, user, password, schema, options)


def _servers(listed: str, hosts: str | None, ports: str | None) -> tuple[tuple[str, int], ...]:
    """The options `host` and `port` overrule what is listed. Nothing, if they make no sense."""
    found = [match for one in listed.split(",") if (match := _HOST.fullmatch(one))]
    names = hosts.split(",") if hosts else [unquote(one[1] or one[2]) for one in found]
    numbers = ports.split(",") if ports else [one[3] or "5432" for one in found]
    numbers *= len(names) if len(numbers) == 1 else 1
    are_ports = all(re.fullmatch(r"[0-9]{1,5}", n) and 0 < int(n) < 1 << 16 for n in numbers)
    if len(found) <= listed.count(",") or len(numbers) != len(names) or not are_ports:
        return ()
    try:
        for name in names:
            if not name.startswith(("/", "@")):
                name.encode("idna")  # as a look-up will
    except UnicodeError:
        return ()
    return tuple(zip(names, map(int, numbers), strict=True))
