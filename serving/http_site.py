"""From a request to its response: limits, keys, the route, then headers, metrics and the log."""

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

from serving.access import PREFLIGHT_HEADERS, Access
from serving.errors import Code, ServiceError
from serving.http_messages import HttpRequest, Response, Route, refusal
from serving.http_paths import Paths
from serving.logs import RequestLog
from serving.metrics import SECONDS_BUCKETS

MAX_URL_BYTES = 64 << 10
_MAX_PARAMETERS = 1000
_REQUEST_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)

_SECONDS = Histogram(
    "tinyrec_http_request_seconds",
    "Time to answer a request",
    ["route", "status"],
    buckets=SECONDS_BUCKETS,
)
_seconds_of = cache(_SECONDS.labels)
_date = lru_cache(maxsize=1)(format_timestamp)
_log = logging.getLogger(__name__)


class Site:
    """The API's routes need a key and are shed under load. The others always answer."""

    def __init__(
        self,
        routes: Mapping[str, Route],
        log: RequestLog,
        access: Access,
        max_requests: int,
        api_prefixes: tuple[str, ...] = ("/api/",),
    ) -> None:
        self._api_prefixes = api_prefixes
        self._routes = routes
        self._paths = Paths(routes)
        self._log = log
        self._access = access
        self._max_requests = max_requests
        self._requests = 0

    async def respond(
        self, method: str, url: str, headers: HTTPHeaders, refused: ServiceError | None = None
    ) -> tuple[Response, dict[str, str]]:
        """`refused` is a fault that the host has already found in the request."""
        arrived, request_id = time.monotonic(), _request_id(headers)
        path, _, query = url.partition("?")
        route, in_path = self._paths.find(path)
        try:
            if refused:
                raise refused
            answer = self._route_for(method, url, route)
            request = HttpRequest(request_id, arrived, _arguments(query) | in_path)
            if method == "OPTIONS":
                response = Response(b"", HTTPStatus.NO_CONTENT, PREFLIGHT_HEADERS)
            elif path.startswith(self._api_prefixes):
                response = await self._call_api(answer, request, headers)
            else:
                response = await answer(request)
        except ServiceError as error:
            response = refusal(error)
        except Exception:  # noqa: BLE001 - the client still gets a reply
            _log.exception("a route failed", extra={"fields": {"request_id": request_id}})
            response = refusal(ServiceError(Code.INTERNAL, "the server failed; its log says why"))
        self._record(request_id, route or "other", response, time.monotonic() - arrived)
        return response, self._headers(request_id, headers, response)

    def _route_for(self, method: str, url: str, route: str | None) -> Route:
        if len(url) > MAX_URL_BYTES:
            raise ServiceError(Code.URL_TOO_LONG, f"a URL may have {MAX_URL_BYTES} bytes")
        if route is None:
            raise ServiceError(Code.NOT_FOUND, "Not Found. /openapi.json lists the routes.")
        if method not in ("GET", "HEAD", "OPTIONS"):
            raise ServiceError(Code.METHOD_NOT_ALLOWED, "this route takes GET")
        return self._routes[route]

    async def _call_api(self, route: Route, request: HttpRequest, headers: HTTPHeaders) -> Response:
        self._access.check_key(headers)
        if self._requests >= self._max_requests:
            raise ServiceError(Code.OVERLOADED, "too many requests are under way; try again soon")
        self._requests += 1
        try:
            return await route(request)
        finally:
            self._requests -= 1

    def _headers(self, request_id: str, asked: HTTPHeaders, response: Response) -> dict[str, str]:
        headers = {"Date": _date(int(time.time())), "X-Request-Id": request_id}
        if response.body:
            headers["Content-Type"] = "application/json"
            headers["Content-Length"] = str(len(response.body))
            headers["X-Content-Type-Options"] = "nosniff"
        headers.update(response.headers or ())
        return headers | self._access.cross_origin_headers(asked)

    def _record(self, request_id: str, route: str, response: Response, seconds: float) -> None:
        """The query is never logged: it names people, and a client may put its key there."""
        status, failed = int(response.status), bool(response.trouble)
        _seconds_of(route, status).observe(seconds)
        if self._log.wants(failed):
            fields = {"route": route, "status": status, "ms": round(1000 * seconds, 1)}
            self._log.write(response.trouble or "answered", failed, request_id=request_id, **fields)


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
