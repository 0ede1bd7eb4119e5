"""The OpenAPI document, made from the routes and their types."""

import re
from collections.abc import Iterable, Mapping
from pkgutil import resolve_name
from typing import Any

import msgspec

from tinyrec.serving.access import Role
from tinyrec.serving.http_messages import ErrorReply
from tinyrec.serving.routes import Content, Route

_ABOUT = (
    "Ids are opaque text of at most 128 bytes, compared byte for byte. An empty parameter counts "
    "as missing. Under /api/ and /admin/, an unknown one is an error, unless it starts with _. "
    "A request may have an X-Request-Id for the logs. The reply has it too, or a new one."
)
_SCHEMES = {
    "admin": {"type": "http", "scheme": "bearer", "description": "The admin token."},
    "server": {"type": "http", "scheme": "bearer", "description": "A server key."},
    "bearer": {"type": "http", "scheme": "bearer", "description": "An API key or a server key."},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}
CALLERS = {
    Role.STRANGER: "Anyone may call it.",
    Role.PAGE: "A page may call it, with an API key if the server has any.",
    Role.TRUSTED_NETWORK: "The shop's server may call it.",
    Role.ADMIN: "An admin may call it.",
}


def openapi_document(routes: Iterable[Route], names: Mapping[str, Iterable[str]]) -> dict[str, Any]:
    """`names` has the values of each field that is `defined_as` something."""
    wanted: list[tuple[object, dict[str, Any]]] = []

    def content(given: Content) -> dict[str, Any]:
        """Each schema is filled in below, once all the types are known."""
        by_media = given if isinstance(given, Mapping) else {"application/json": given}
        described: dict[str, Any] = {media: {} for media in by_media}
        for media, kind in by_media.items():
            wanted.append((resolve_name(kind) if isinstance(kind, str) else kind, described[media]))
        return described

    refused = {"description": "An error, with a fitting status", "content": content(ErrorReply)}
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        operation = paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
        if route.body:
            operation["requestBody"] = {
                "required": route.needs_body,
                "content": content(route.body),
            }
        operation["responses"] = {
            str(route.status.value): {
                "description": route.status.phrase,
                "content": content(route.reply),
            },
            "default": {"$ref": "#/components/responses/Refused"},
        }
    schemas, components = msgspec.json.schema_components(
        [kind for kind, _ in wanted], ref_template="#/components/schemas/{name}"
    )
    for (_, place), schema in zip(wanted, schemas, strict=True):
        place["schema"] = schema
    components |= {name: {"enum": list(values)} for name, values in names.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "tinyrec", "version": "1", "description": _ABOUT},
        "paths": paths,
        "components": {
            "responses": {"Refused": refused},
            "securitySchemes": _SCHEMES,
            "schemas": components,
        },
    }


def _operation(route: Route) -> dict[str, Any]:
    return {
        "operationId": re.sub("_(.)", lambda start: start[1].upper(), route.function.__name__),
        "summary": route.summary,
        "description": CALLERS[route.role],
        "security": _security(route),
        "parameters": [
            {
                "name": parameter.name,
                "in": "path" if route.is_in_path(parameter) else "query",
                "required": parameter.is_required or route.is_in_path(parameter),
                "description": parameter.description,
                "schema": parameter.schema,
            }
            for parameter in route.parameters
        ],
    }


def _security(route: Route) -> list[dict[str, list[str]]]:
    """An empty list means that no key is used, and an empty entry that one may be left out."""
    if route.role.is_server:
        return [{"admin" if route.role is Role.ADMIN else "server": []}]
    takes_keys = route.role is Role.PAGE or route.collects_events
    return [{}, {"bearer": []}, {"header": []}] if takes_keys else []
