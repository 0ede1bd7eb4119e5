"""From a request to its response: limits, access, the route, then headers, metrics and the log."""

import logging
import random
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache, lru_cache
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from prometheus_client import Histogram
from tornado.escape import parse_qs_bytes
from tornado.httputil import HTTPHeaders, format_timestamp

from tinyrec.serving.access import Access, Role, preflight_headers
from tinyrec.serving.arguments import MAX_VALUES, check_names
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_bodies import BodyBudget
from tinyrec.serving.http_messages import HttpRequest, Response, as_response, refusal
from tinyrec.serving.logs import RequestLog
from tinyrec.serving.routes import Handler, Route, routes_of
from tinyrec.serving.status_routes import SECONDS_BUCKETS

MAX_URL_BYTES = 64 << 10
MAX_BODY_BYTES = 64 << 10
_MAX_ADMIN_REQUESTS = 32
_REQUEST_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)
_ADMIN = "/admin/"
_PRIVATE = (_ADMIN, "/console/")
_STRICT = (_ADMIN, "/api/")
"""Where an unknown parameter is an error."""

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
    """A limit on the requests that are under way."""

    def __init__(self, most: int) -> None:
        self._free = most

    async def call(self, handler: Handler, request: HttpRequest) -> object:
        if self._free <= 0:
            raise ServiceError(Code.OVERLOADED, "too many requests are under way; try again soon")
        self._free -= 1
        try:
            return await handler(request)
        finally:
            self._free += 1


class _Endpoint(NamedTuple):
    route: Route
    handler: Handler
    room: _Room | None
    parameters: frozenset[str] | None
    """The names that its query may have, if it refuses any other."""


class _Path(NamedTuple):
    name: str
    """As it was declared, and as the metrics have it."""
    endpoints: Mapping[str, _Endpoint] = {}
    """By method."""


_UNKNOWN_PATH = _Path("other")


class _Paths:
    def __init__(self, endpoints: Iterable[_Endpoint]) -> None:
        by_path: dict[str, dict[str, _Endpoint]] = defaultdict(dict)
        for endpoint in endpoints:
            method, name = endpoint.route.method, endpoint.route.path
            by_path[name] |= dict.fromkeys(
                [method, "HEAD"] if method == "GET" else [method], endpoint
            )
        paths = [_Path(name, some) for name, some in by_path.items()]
        self._fixed = {path.name: path for path in paths if "{" not in path.name}
        self._templates = [
            (path, re.split("[{}]", path.name)) for path in paths if "{" in path.name
        ]

    def find(self, asked: str) -> tuple[_Path, dict[str, list[bytes]]]:
        """Also gives the parameter that is in the path, if there is one."""
        if asked in self._fixed:
            return self._fixed[asked], {}
        for path, (start, name, end) in self._templates:
            if asked.startswith(start) and asked.endswith(end, len(start) + 1):
                value = asked[len(start) : len(asked) - len(end)]
                return path, {name: [unquote_to_bytes(value.encode("latin-1"))]}
        return _UNKNOWN_PATH, {}


def _names_taken(route: Route) -> frozenset[str] | None:
    if not route.path.startswith(_STRICT):
        return None
    return frozenset(one.name for one in route.parameters if not route.is_in_path(one))


class Site:
    """Routes, each behind the role that it needs.

    The API is shed under load, which leaves the admin's routes their room. The collector has its
    own room too, which an outage of the event log may fill. No other site's page may use the admin
    routes, `/` or the console's files.
    """

    def __init__(
        self, owners: Iterable[object], log: RequestLog, access: Access, max_requests: int
    ) -> None:
        """Each of the `owners` is of a class that declares routes."""
        for_api, for_events = _Room(max_requests), _Room(max_requests)
        rooms = {Role.STRANGER: None, Role.ADMIN: _Room(_MAX_ADMIN_REQUESTS)}
        endpoints = [
            _Endpoint(
                route,
                route.bound_to(owner),
                for_events if route.collects_events else rooms.get(route.role, for_api),
                _names_taken(route),
            )
            for owner in owners
            for route in routes_of(type(owner))
        ]
        self._paths = _Paths(endpoints)
        self._large_paths = {one.route.path for one in endpoints if one.route.takes_large_bodies}
        self._list_paths = {one.route.path for one in endpoints if one.route.takes_long_lists}
        self._log = log
        self._access = access
        self._small_bodies = BodyBudget(each=MAX_BODY_BYTES, total=16 << 20)
        self._list_bodies = BodyBudget(each=512 << 10, total=16 << 20)
        self._server_bodies = BodyBudget(each=2 << 20, total=32 << 20)
        self._admin_bodies = BodyBudget(each=64 << 20, total=128 << 20)

    def body_budget(self, method: str, url: str, headers: HTTPHeaders, peer: str) -> BodyBudget:
        """Only the trusted may send much. Raise ServiceError for one who poses as an admin."""
        path, role = url.partition("?")[0], self._access.role_of(headers, peer)
        if path in self._large_paths and role.is_server:
            return self._server_bodies
        if not path.startswith(_ADMIN):
            return self._list_bodies if path in self._list_paths else self._small_bodies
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
        asked, _, query = url.partition("?")
        path, in_path = self._paths.find(asked)
        is_private = asked == "/" or asked.startswith(_PRIVATE)
        # Now, so that a site that is allowed meanwhile gets no reply that was made for the trusted.
        cross_origin = None if is_private else self._access.cross_origin_headers(headers)
        role = Role.STRANGER
        try:
            if refused:
                raise refused
            if len(url) > MAX_URL_BYTES:
                raise ServiceError(Code.URL_TOO_LONG, f"a URL may have {MAX_URL_BYTES} bytes")
            if is_private:
                self._access.admin.check_site(method, headers)
            if not (endpoint := path.endpoints.get(method)):
                response = _without_route(method, path.endpoints)
            else:
                route, handler, room, names = endpoint
                if (role := self._access.role_of(headers, peer)) < route.role:
                    raise self._access.refusal(route.role, headers, peer, "this route")
                arguments = _arguments(query)
                if names is not None:
                    check_names(arguments, names)
                arguments |= in_path
                request = HttpRequest(request_id, arrived, arguments, headers, body, peer, role)
                answer = await (room.call(handler, request) if room else handler(request))
                response = as_response(answer)
        except ServiceError as error:
            response = refusal(error, role)
        except Exception:  # noqa: BLE001 - the client still gets a reply
            _log.exception("a route failed", extra={"fields": {"request_id": request_id}})
            response = refusal(ServiceError(Code.INTERNAL, "the server failed; its log says why"))
        self._record(request_id, path.name, response, time.monotonic() - arrived)
        sent = _headers(request_id, response)
        return response, sent | cross_origin if cross_origin else sent

    def _record(self, request_id: str, route: str, response: Response, seconds: float) -> None:
        """The query is never logged: it names people, and a client may put its key there."""
        status, failed = int(response.status), bool(response.trouble)
        _seconds_of(route, status).observe(seconds)
        if self._log.wants(failed):
            fields = {"route": route, "status": status, "ms": round(1000 * seconds, 1)}
            self._log.write(response.trouble or "answered", failed, request_id=request_id, **fields)


def _without_route(method: str, methods: Collection[str]) -> Response:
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
    if query.count("&") >= MAX_VALUES:
        raise ServiceError(Code.INVALID_ARGUMENT, f"a URL may have {MAX_VALUES} parameters")
    if "%" in query:
        return parse_qs_bytes(query, keep_blank_values=True)
    # Most queries have nothing to unescape, and this takes a third of the time.
    arguments: dict[str, list[bytes]] = {}
    for field in filter(None, query.replace("+", " ").split("&")):
        name, _, value = field.partition("=")
        arguments.setdefault(name, []).append(value.encode("latin-1"))
    return arguments
