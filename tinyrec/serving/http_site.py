"""From a request to its response: limits, access, the route, then headers, metrics and the log."""

import logging
import random
import re
import time
from collections.abc import Mapping
from functools import cache, lru_cache
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from prometheus_client import Histogram
from tornado.escape import parse_qs_bytes
from tornado.httputil import HTTPHeaders, format_timestamp

from tinyrec.serving.access import Access, Role, preflight_headers
from tinyrec.serving.arguments import check_names
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_bodies import BodyBudget
from tinyrec.serving.http_messages import HttpRequest, Response, Route, refusal
from tinyrec.serving.logs import RequestLog
from tinyrec.serving.status_routes import SECONDS_BUCKETS

Methods = Mapping[str, Route]

MAX_URL_BYTES = 64 << 10
MAX_BODY_BYTES = 64 << 10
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


class Paths:
    """A route's name is its path, after its method and a space unless that is GET.

    A path may have one `{name}`, which takes any text and gives a parameter.
    """

    def __init__(self, routes: Mapping[str, Route]) -> None:
        by_path: dict[str, dict[str, Route]] = {}
        for name, route in routes.items():
            method, _, path = name.rpartition(" ")
            methods = [method] if method else ["GET", "HEAD"]
            by_path.setdefault(path, {}).update(dict.fromkeys(methods, route))
        self._fixed = {path: methods for path, methods in by_path.items() if "{" not in path}
        self._templates = [
            (path, methods, re.split("[{}]", path))
            for path, methods in by_path.items()
            if "{" in path
        ]

    def find(self, path: str) -> tuple[str | None, Methods, dict[str, list[bytes]]]:
        if path in self._fixed:
            return path, self._fixed[path], {}
        for template, methods, (start, name, end) in self._templates:
            if path.startswith(start) and path.endswith(end, len(start) + 1):
                value = path[len(start) : len(path) - len(end)]
                return template, methods, {name: [unquote_to_bytes(value.encode("latin-1"))]}
        return None, {}, {}


class Api(NamedTuple):
    """Which of a site's routes are its API."""

    prefixes: tuple[str, ...] = ()
    for_pages: tuple[str, ...] = ()
    collector: str | None = None
    parameters: Mapping[str, frozenset[str]] = {}
    """Of the routes, the admin's included, that refuse any other."""


_NO_API = Api()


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
    """Routes, each behind the role that it needs.

    The API is for the shop's server, except for the routes that are named as a page's. It is shed
    under load, which leaves the admin's routes their room. The collector takes a page's events from
    anyone, and has its own room, which an outage of the log may fill. No other site's page may use
    the admin routes, `/` or the console's files. The rest is open.
    """

    def __init__(
        self,
        routes: Mapping[str, Route],
        log: RequestLog,
        access: Access,
        max_requests: int,
        api: Api = _NO_API,
    ) -> None:
        self._paths = Paths(routes)
        self._log = log
        self._access = access
        self._api = api
        self._for_api, self._for_collector = _Room(max_requests), _Room(max_requests)
        self._for_admin = _Room(_MAX_ADMIN_REQUESTS)
        self._guards = cache(self._guard_of)
        self._small_bodies = BodyBudget(each=MAX_BODY_BYTES, total=16 << 20)
        self._event_bodies = BodyBudget(each=2 << 20, total=32 << 20)
        self._admin_bodies = BodyBudget(each=64 << 20, total=128 << 20)

    def body_budget(self, method: str, url: str, headers: HTTPHeaders, peer: str) -> BodyBudget:
        """Only the trusted may send much. Raise ServiceError for one who poses as an admin."""
        path, role = url.partition("?")[0], self._access.role_of(headers, peer)
        if path == self._api.collector and role.is_server:
            return self._event_bodies
        if not path.startswith(_ADMIN):
            return self._small_bodies
        self._access.admin.check_site(method, headers)
        if role is not Role.ADMIN:
            raise self._access.refusal(Role.ADMIN, headers, peer, "this route")
        return self._admin_bodies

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
            if not (name and (route := methods.get(method))):
                response = _without_route(method, methods)
            else:
                needed, room = self._guards(name)
                if (role := self._access.role_of(headers, peer)) < needed:
                    raise self._access.refusal(needed, headers, peer, "this route")
                arguments = _arguments(query)
                if name in self._api.parameters:
                    check_names(arguments, self._api.parameters[name])
                arguments |= in_path
                request = HttpRequest(request_id, arrived, arguments, headers, body, peer, role)
                response = await (room.call(route, request) if room else route(request))
        except ServiceError as error:
            response = refusal(error)
        except Exception:  # noqa: BLE001 - the client still gets a reply
            _log.exception("a route failed", extra={"fields": {"request_id": request_id}})
            response = refusal(ServiceError(Code.INTERNAL, "the server failed; its log says why"))
        self._record(request_id, name or "other", response, time.monotonic() - arrived)
        sent = _headers(request_id, response)
        return response, sent if is_private else sent | self._access.cross_origin_headers(headers)

    def _guard_of(self, route: str) -> tuple[Role, _Room | None]:
        if route in self._api.for_pages:
            return Role.PAGE, self._for_api
        if route == self._api.collector:
            return Role.STRANGER, self._for_collector
        if route.startswith(self._api.prefixes):
            return Role.TRUSTED_NETWORK, self._for_api
        return (Role.ADMIN, self._for_admin) if route.startswith(_ADMIN) else (Role.STRANGER, None)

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
    # A cache that kept a reply would show a report to a stranger, or an item after it was hidden.
    date = _date(int(time.time()))
    headers = {"Date": date, "X-Request-Id": request_id, "Cache-Control": "no-store"}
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
