"""Why a server cannot start, or cannot answer."""

from enum import StrEnum


class Code(StrEnum):
    INVALID_ARGUMENT = "invalid_argument"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    METHOD_NOT_ALLOWED = "method_not_allowed"
    BODY_TOO_LARGE = "body_too_large"
    URL_TOO_LONG = "url_too_long"
    UNSUPPORTED_ENCODING = "unsupported_encoding"
    RATE_LIMITED = "rate_limited"
    INTERNAL = "internal_server_error"
    NOT_BUILT = "not_built"
    UNAVAILABLE = "unavailable"
    OVERLOADED = "overloaded"


class StartError(Exception):
    pass


class ServiceError(Exception):
    """A refusal, in terms that both gRPC and HTTP can carry."""

    def __init__(self, code: Code, message: str, retry_seconds: float = 1, cause: str = "") -> None:
        """`cause` may name hosts, users and paths, so only the shop's server and the log get it."""
        super().__init__(f"{message}: {cause}" if cause else message)
        self.code = code
        self._message, self._cause = message, cause
        self.retry_seconds = retry_seconds
        """How long to wait, if the same request may succeed later."""

    def message_for(self, is_server: bool) -> str:
        return str(self) if is_server else self._message

    def __reduce__(self) -> tuple[type["ServiceError"], tuple[Code, str, float, str]]:
        """So that it can come from a worker process."""
        return ServiceError, (self.code, self._message, self.retry_seconds, self._cause)
