"""TLS to Kafka and Redis: whom to trust, how to prove who we are, and why a handshake failed."""

import errno
import ssl
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

FILE_OPTIONS = ("ssl_ca", "ssl_cert", "ssl_key")

_WRONG_NAME = {62, 64}
"""OpenSSL's codes for another host's name, and for another IP address."""
_UNKNOWN_ISSUER = {2, 18, 19, 20, 21}


@dataclass(frozen=True)
class TlsFiles:
    """The PEM files that a URL names. The server's certificate and name are always verified."""

    ssl_ca: str | None = None
    """The only CAs to trust. Without it, the system's are trusted."""
    ssl_cert: str | None = None
    ssl_key: str | None = None
    """It may be left out if the certificate's file has it too."""

    def context(self) -> ssl.SSLContext:
        """Raise OSError, whose `strerror` names the option at fault. A renewed file is noticed."""
        changed = []
        for option in FILE_OPTIONS:
            if (name := getattr(self, option)) is not None:
                if not Path(name).is_file():
                    raise FileNotFoundError(errno.ENOENT, f"{option} names no file: {name}")
                changed.append(Path(name).stat().st_ctime_ns)
        return _context(self, tuple(changed))

    def explain(self, error: ssl.SSLError) -> str:
        """Empty unless one side has refused the other's certificate."""
        if isinstance(error, ssl.SSLCertVerificationError):
            detail = error.verify_message.rstrip(".")
            if error.verify_code in _WRONG_NAME:
                return f"its certificate is for another host ({detail})"
            if error.verify_code in _UNKNOWN_ISSUER:
                return f"its certificate is not trusted ({detail}). Give its CA's file as ssl_ca"
            return f"its certificate is not valid ({detail})"
        reason = getattr(error, "reason", None) or ""
        if "ALERT" not in reason or not ("CERTIFICATE" in reason or "UNKNOWN_CA" in reason):
            return ""
        if self.ssl_cert:
            return "it refuses the client certificate in ssl_cert"
        return "it wants a client certificate. Give ssl_cert and ssl_key"


@lru_cache(maxsize=8)  # since reading the system's CAs would stall an event loop each time
def _context(files: TlsFiles, _changed: tuple[int, ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    problem = f"ssl_ca must be a readable certificate in PEM form: {files.ssl_ca}"
    try:
        if files.ssl_ca:
            context.load_verify_locations(files.ssl_ca)
        else:
            context.load_default_certs()
        if own := files.ssl_cert or files.ssl_key:
            problem = (
                "ssl_cert and ssl_key must be a readable certificate and its key, "
                f"with no passphrase: {own}"
            )
            context.load_cert_chain(own, files.ssl_key, password="")  # or OpenSSL would prompt
    except OSError:
        raise OSError(errno.EINVAL, problem) from None
    return context
