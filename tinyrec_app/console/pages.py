"""The console's files, signing in to it, and the script that puts a slot on a shop's page."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath

import msgspec
from msgspec import Struct

from mixer.sources import SOURCES, STRATEGIES
from tinyrec.rules.starter_slots import STARTER_SLOTS
from tinyrec.serving.access import Access, Role
from tinyrec.serving.admin import SESSION_SECONDS, SignInCode
from tinyrec.serving.arguments import Text, json_body
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response
from tinyrec.serving.routes import route, text_of

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_PLAIN_TEXT = {"Content-Type": "text/plain"}
_GUARDS = {
    # Pictures are the shop's own, wherever it keeps them. Nothing else comes from outside.
    "Content-Security-Policy": (
        "default-src 'self'; img-src * data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "same-origin",
}

# The files of slot_script/, which share one scope. Each sets itself up from the earlier ones only.
_SLOT_SCRIPT_PARTS = ("requests", "styles", "tiles", "slots", "grids", "main")
_SLOT_SCRIPT = b"""\
// Fills the slots of a shop's page, and puts its grids in order.
(() => {
"use strict";

const SLOT_LIMITS = new Map(%b);

%b})();
"""

_CODE = Text("code", "Of the link that `tinyrec serve` prints. It signs in, and redirects.", 100)
_FILE = Text("file", "Its name.", 100)


class Credentials(Struct, frozen=True):
    token: str


class SignedIn(Struct, frozen=True):
    signed_in: bool


def file_response(
    name: str, body: bytes, status: HTTPStatus = HTTPStatus.OK, **more: str
) -> Response:
    kind = f"{_TYPES[PurePath(name).suffix]}; charset=utf-8"
    return Response(body, status, {"Content-Type": kind, **_GUARDS, **more})


def _strategies_module() -> bytes:
    """The table of strategies and sources, as the console's pages import it."""
    strategies = {
        name: {"title": one.title, "description": one.description, "parameters": one.parameters}
        for name, one in STRATEGIES.items()
    }
    sources = {
        name: {"title": one.title, "measure": one.measure, "isChance": one.scores_are_chances}
        for name, one in SOURCES.items()
    }
    tables = msgspec.json.encode(strategies), msgspec.json.encode(sources)
    return b"export const STRATEGIES = %b;\nexport const SOURCES = %b;\n" % tables


def _starter_limits() -> Mapping[str, int]:
    return {slot.name: slot.limit for slot in STARTER_SLOTS}


class ConsoleRoutes:
    def __init__(
        self,
        access: Access,
        code: SignInCode,
        slot_limits: Callable[[], Mapping[str, int]] = _starter_limits,
    ) -> None:
        """`slot_limits` gives how many items each slot shows, so that slot.js can keep the room."""
        self._access = access
        self._code = code
        self._slot_limits = slot_limits
        parts = files(__package__).joinpath("slot_script")
        self._slot_source = b"\n".join(
            parts.joinpath(f"{name}.js").read_bytes() for name in _SLOT_SCRIPT_PARTS
        )
        static = files(__package__).joinpath("static").iterdir()
        self._files = {file.name: file.read_bytes() for file in static}
        self._files["strategies.js"] = _strategies_module()

    @route("GET /", Role.STRANGER, _CODE, reply=text_of("text/html"))
    async def console(self, http: HttpRequest) -> Response:
        """The console after signing in. Before that, it is a 401 with a page to sign in on."""
        is_admin = http.role is Role.ADMIN
        if _CODE.name in http.arguments:  # which must not stay in the address bar
            headers = {"Location": "./"}
            if not is_admin and self._code.accepts(_CODE.of(http.arguments)):
                headers["Set-Cookie"] = self._access.admin.cookie(SESSION_SECONDS, http.headers)
            return Response(b"See ./", HTTPStatus.SEE_OTHER, headers | _PLAIN_TEXT)
        if is_admin:
            return self._file("index.html")
        return self._file("sign-in.html", HTTPStatus.UNAUTHORIZED, **{"WWW-Authenticate": "Bearer"})

    @route("GET /console/{file}", Role.STRANGER, _FILE, reply=text_of("*/*"))
    async def console_file(self, http: HttpRequest) -> Response:
        """One of the console's own files, which any release may change."""
        if (name := _FILE.of(http.arguments)) not in self._files or name.endswith(".html"):
            raise ServiceError(Code.NOT_FOUND, "the console has no such file")
        return self._file(name)

    @route("GET /console/session", Role.STRANGER)
    async def session(self, http: HttpRequest) -> SignedIn:
        """Whether this browser has signed in."""
        return SignedIn(http.role is Role.ADMIN)

    @route("POST /console/session", Role.STRANGER, body=Credentials, reply=SignedIn)
    async def sign_in(self, http: HttpRequest) -> Response:
        """Trade the admin token for a cookie that lasts 12 hours."""
        token = json_body(http.body, Credentials).token.strip()
        self._access.check_admin_token(token, http.headers, http.peer)
        return self._with_cookie(SESSION_SECONDS, http)

    @route("DELETE /console/session", Role.STRANGER, reply=SignedIn)
    async def sign_out(self, http: HttpRequest) -> Response:
        """Clear the admin's cookie."""
        return self._with_cookie(0, http)

    @route("GET /slot.js", Role.STRANGER, reply=text_of("text/javascript"))
    async def slot_script(self, _: HttpRequest) -> Response:
        """The script that puts slots on a shop's page."""
        limits = msgspec.json.encode(list(self._slot_limits().items()))
        script = _SLOT_SCRIPT % (limits, self._slot_source)
        return file_response("slot.js", script, HTTPStatus.OK, **{"Cache-Control": "max-age=300"})

    def _file(self, name: str, status: HTTPStatus = HTTPStatus.OK, **more: str) -> Response:
        return file_response(name, self._files[name], status, **more)

    def _with_cookie(self, seconds: int, http: HttpRequest) -> Response:
        cookie = self._access.admin.cookie(seconds, http.headers)
        return Response(
            msgspec.json.encode(SignedIn(bool(seconds))), headers={"Set-Cookie": cookie}
        )
