"""What a route is given, and what it gives back."""

import math
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from msgspec import Struct

from tinyrec.serving.access import Role
from tinyrec.serving.errors import Code, ServiceError

_STATUS_OF = {
    Code.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    Code.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    Code.FORBIDDEN: HTTPStatus.FORBIDDEN,
    Code.NOT_FOUND: HTTPStatus.NOT_FOUND,
    Code.METHOD_NOT_ALLOWED: HTTPStatus.METHOD_NOT_ALLOWED,
    Code.BODY_TOO_LARGE: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    Code.URL_TOO_LONG: HTTPStatus.REQUEST_URI_TOO_LONG,
    Code.UNSUPPORTED_ENCODING: HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    Code.RATE_LIMITED: HTTPStatus.TOO_MANY_REQUESTS,
    Code.INTERNAL: HTTPStatus.INTERNAL_SERVER_ERROR,
    Code.NOT_BUILT: HTTPStatus.SERVICE_UNAVAILABLE,
    Code.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    Code.OVERLOADED: HTTPStatus.SERVICE_UNAVAILABLE,
}


class HttpRequest(Struct, frozen=True, gc=False):
    id: str
    arrived: float
    """On `time.monotonic`."""
    arguments: Mapping[str, list[bytes]]
    headers: Mapping[str, str] = {}
    body: bytes = b""
    peer: str = ""
    """The address that it came from, which is never logged or stored."""
    role: Role = Role.STRANGER


class Response(Struct, frozen=True, gc=False):
    body: bytes
    status: HTTPStatus = HTTPStatus.OK
    headers: Mapping[str, str] | None = None
    """Beside or in place of the usual ones, which say that the body is JSON."""
    trouble: str = ""
    """What went wrong on our side, for the log."""


class ErrorBody(Struct, frozen=True, gc=False):
    code: Code
    message: str


class ErrorReply(Struct, frozen=True, gc=False):
    error: ErrorBody


def as_response(answer: object) -> Response:
    """Anything but a `Response` is sent as JSON."""
    return answer if isinstance(answer, Response) else Response(msgspec.json.encode(answer))


def refusal(error: ServiceError, role: Role = Role.STRANGER) -> Response:
    status = _STATUS_OF[error.code]
    body = msgspec.json.encode(ErrorReply(ErrorBody(error.code, error.message_for(role.is_server))))
    is_ours = status >= HTTPStatus.INTERNAL_SERVER_ERROR
    headers = {"WWW-Authenticate": "Bearer"} if status is HTTPStatus.UNAUTHORIZED else {}
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        headers["Retry-After"] = str(math.ceil(error.retry_seconds))
    return Response(body, status, headers, str(error) if is_ours else "")
