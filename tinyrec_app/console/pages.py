"""The console's files, signing in to it, and the script that puts a slot on a shop's page."""

from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath

from msgspec import Struct

from tinyrec.serving.access import Access, Role
from tinyrec.serving.admin import SESSION_SECONDS, SignInCode
from tinyrec.serving.arguments import json_body, text_argument
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response, Route, always, json_reply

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


class _Credentials(Struct, frozen=True):
    token: str


def file_response(
    name: str, body: bytes, status: HTTPStatus = HTTPStatus.OK, **more: str
) -> Response:
    kind = f"{_TYPES[PurePath(name).suffix]}; charset=utf-8"
    return Response(body, status, {"Content-Type": kind, **_GUARDS, **more})


def routes(access: Access, code: SignInCode) -> dict[str, Route]:
    static = {
        file.name: file.read_bytes()
        for file in files("tinyrec_app.console").joinpath("static").iterdir()
    }

    def file(name: str, status: HTTPStatus = HTTPStatus.OK, **more: str) -> Response:
        return file_response(name, static[name], status, **more)

    async def home(http: HttpRequest) -> Response:
        is_admin = http.role is Role.ADMIN
        if "code" in http.arguments:  # which must not stay in the address bar
            headers = {"Location": "./"}
            if not is_admin and code.accepts(text_argument(http.arguments, "code", 100)):
                headers["Set-Cookie"] = access.admin.cookie(SESSION_SECONDS, http.headers)
            return Response(b"See ./", HTTPStatus.SEE_OTHER, headers | _PLAIN_TEXT)
        if is_admin:
            return file("index.html")
        return file("sign-in.html", HTTPStatus.UNAUTHORIZED, **{"WWW-Authenticate": "Bearer"})

    async def asset(http: HttpRequest) -> Response:
        name = text_argument(http.arguments, "file", 100)
        if name not in static or name.endswith(".html"):
            raise ServiceError(Code.NOT_FOUND, "the console has no such file")
        return file(name)

    async def session(http: HttpRequest) -> Response:
        return json_reply({"signed_in": http.role is Role.ADMIN})

    async def sign_in(http: HttpRequest) -> Response:
        token = json_body(http.body, _Credentials).token.strip()
        access.check_admin_token(token, http.headers, http.peer)
        return with_cookie(SESSION_SECONDS, http)

    async def sign_out(http: HttpRequest) -> Response:
        return with_cookie(0, http)

    def with_cookie(seconds: int, http: HttpRequest) -> Response:
        body = json_reply({"signed_in": bool(seconds)}).body
        return Response(body, headers={"Set-Cookie": access.admin.cookie(seconds, http.headers)})

    return {
        "/": home,
        "/console/{file}": asset,
        "/console/session": session,
        "POST /console/session": sign_in,
        "DELETE /console/session": sign_out,
        "/slot.js": always(file("slot.js", HTTPStatus.OK, **{"Cache-Control": "max-age=300"})),
    }
