"""From a request to its response: limits, access, the route, then headers, metrics and the log."""

import logging
import random
import re
import time
from collections.abc import Mapping
from functools import cache, lru_cache
from http import HTTPStatus

from prometheus_client import Histogram
from tornado.escape import parse_qs_bytes
from tornado.httputil import HTTPHeaders, format_timestamp

from serving.access import Access, preflight_headers
from serving.errors import Code, ServiceError
from serving.http_messages import HttpRequest, Response, Route, refusal
from serving.http_paths import Methods, Paths
from serving.logs import RequestLog
from serving.metrics import SECONDS_BUCKETS

MAX_URL_BYTES = 64 << 10
MAX_BODY_BYTES = 64 << 10
MAX_EVENTS_BODY_BYTES = 2 << 20
MAX_ADMIN_BODY_BYTES = 64 << 20
_MAX_ADMIN_REQUESTS = 32
_MAX_PARAMETERS = 1000
_REQUEST_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)
_ADMIN = "/admin/"
_PRIVATE = (_ADMIN, "/console/")

_SECONDS = Histogram(
    "tinyrec_http_request_seconds",
    "Time to answer a request",
    ["route", "status"],
    buckets=SECONDS_BUCKETS,
)
_seconds_of = cache(_SECONDS.labels)
_date = lru_cache(maxsize=1)(format_timestamp)
_log = logging.getLogger(__name__)


class _Room:
    def __init__(self, most: int) -> None:
        self._free = most

    async def call(self, route: Route, request: HttpRequest) -> Response:
        if self._free <= 0:
            raise ServiceError(Code.OVERLOADED, "too many requests are under way; try again soon")
        self._free -= 1
        try:
            return await route(request)
        finally:
            self._free += 1


class Site:
    """The API's routes need a key and are shed under load, which leaves the admin's their room.

    No other site's page may use the admin routes, `/` or the console's files. The rest is open.
    The collector checks its own callers, and has its own room, which an outage of the log may fill.
    """

    def __init__(
        self,
        routes: Mapping[str, Route],
        log: RequestLog,
        access: Access,
        max_requests: int,
        api_prefixes: tuple[str, ...] = ("/api/",),
        collector: str | None = None,
    ) -> None:
        self._collector, self._for_collector = collector, _Room(max_requests)
        self._api_prefixes = api_prefixes
        self._paths = Paths(routes)
        self._log = log
        self._access = access
        self._for_api, self._for_admin = _Room(max_requests), _Room(_MAX_ADMIN_REQUESTS)

    def body_limit(self, method: str, url: str, headers: HTTPHeaders) -> int:
        """Only the trusted may send much. Raise ServiceError for one who poses as an admin."""
        if url.partition("?")[0] == self._collector and self._access.is_server(headers):
            return MAX_EVENTS_BODY_BYTES
        if not url.startswith(_ADMIN):
            return MAX_BODY_BYTES
        self._access.admin.check_site(method, headers)
        self._access.admin.check_caller(headers)
        return MAX_ADMIN_BODY_BYTES

    async def respond(
        self,
        method: str,
        url: str,
        headers: HTTPHeaders,
        refused: ServiceError | None = None,
        body: bytes = b"",
        peer: str = "",
    ) -> tuple[Response, dict[str, str]]:
        """`refused` is a fault that the host has already found in the request."""
        arrived, request_id = time.monotonic(), _request_id(headers)
        path, _, query = url.partition("?")
        name, methods, in_path = self._paths.find(path)
        is_private = path == "/" or path.startswith(_PRIVATE)
        try:
            if refused:
                raise refused
            if len(url) > MAX_URL_BYTES:
                raise ServiceError(Code.URL_TOO_LONG, f"a URL may have {MAX_URL_BYTES} bytes")
            if is_private:
                self._access.admin.check_site(method, headers)
            arguments = _arguments(query) | in_path
            request = HttpRequest(request_id, arrived, arguments, headers, body, peer)
            if not (route := methods.get(method)):
                response = _without_route(method, methods)
            elif path == self._collector:
                response = await self._for_collector.call(route, request)
            elif path.startswith(self._api_prefixes):
                self._access.check_key(headers)
                response = await self._for_api.call(route, request)
            elif path.startswith(_ADMIN):
                self._access.admin.check_caller(headers)
                response = await self._for_admin.call(route, request)
            else:
                response = await route(request)
        except ServiceError as error:
            response = refusal(error)
        except Exception:  # noqa: BLE001 - the client still gets a reply
            _log.exception("a route failed", extra={"fields": {"request_id": request_id}})
            response = refusal(ServiceError(Code.INTERNAL, "the server failed; its log says why"))
        self._record(request_id, name or "other", response, time.monotonic() - arrived)
        sent = _headers(request_id, response)
        if is_private:
            return response, {"Cache-Control": "no-store", **sent}
        return response, sent | self._access.cross_origin_headers(headers)

    def _record(self, request_id: str, route: str, response: Response, seconds: float) -> None:
        """The query is never logged: it names people, and a client may put its key there."""
        status, failed = int(response.status), bool(response.trouble)
        _seconds_of(route, status).observe(seconds)
        if self._log.wants(failed):
            fields = {"route": route, "status": status, "ms": round(1000 * seconds, 1)}
            self._log.write(response.trouble or "answered", failed, request_id=request_id, **fields)


def _without_route(method: str, methods: Methods) -> Response:
    if not methods:
        raise ServiceError(Code.NOT_FOUND, "Not Found. /openapi.json lists the routes.")
    if method == "OPTIONS":
        return Response(b"", HTTPStatus.NO_CONTENT, preflight_headers(methods))
    taken = " or ".join(name for name in methods if name != "HEAD")
    refused = refusal(ServiceError(Code.METHOD_NOT_ALLOWED, f"this route takes {taken}"))
    return Response(refused.body, refused.status, {"Allow": ", ".join([*methods, "OPTIONS"])})


def _headers(request_id: str, response: Response) -> dict[str, str]:
    headers = {"Date": _date(int(time.time())), "X-Request-Id": request_id}
    if response.body:
        headers["Content-Type"] = "application/json"
        headers["Content-Length"] = str(len(response.body))
        headers["X-Content-Type-Options"] = "nosniff"
    headers.update(response.headers or ())
    return headers


def _request_id(headers: HTTPHeaders) -> str:
    if "X-Request-Id" in headers and _REQUEST_ID.fullmatch(given := headers["X-Request-Id"]):
        return given
    return random.randbytes(8).hex()


def _arguments(query: str) -> dict[str, list[bytes]]:
    try:
        return parse_qs_bytes(query, keep_blank_values=True, max_num_fields=_MAX_PARAMETERS)
    except ValueError:
        message = f"a URL may have {_MAX_PARAMETERS} parameters"
        raise ServiceError(Code.INVALID_ARGUMENT, message) from None
