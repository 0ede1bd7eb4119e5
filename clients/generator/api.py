"""The part of the OpenAPI document that the clients offer, in a form that is easy to write out."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]

NOTICE = "scripts/clients writes this from the OpenAPI document. Do not edit it."

_PREFIX = "/api/v1/"
_EVENTS = "/api/v1/events"  # which each client sends in its own way
_CHANGES_NOTHING = "It changes nothing."
_TEXT = {"type": "string"}
_NULL = {"type": "null"}


@dataclass(frozen=True)
class Field:
    name: str
    schema: Schema
    is_required: bool

    @property
    def description(self) -> str:
        return str(self.schema.get("description", ""))


@dataclass(frozen=True)
class Operation:
    name: str
    """In camel case."""
    summary: str
    method: str
    path: str
    path_fields: list[Field]
    query_fields: list[Field]
    body: Schema | None
    reply: Schema
    is_for_pages: bool


class Api:
    def __init__(self, document: dict[str, Any]) -> None:
        self._schemas: dict[str, Schema] = copy.deepcopy(document["components"]["schemas"])
        _tighten(self._schemas)
        self.operations = [
            operation
            for path, methods in document["paths"].items()
            if path.startswith(_PREFIX) and path != _EVENTS
            for operation in _operations_of(path, methods)
        ]
        bodies = [_reference("SentEvent"), *(operation.body for operation in self.operations)]
        replies = [_reference("Accepted"), *(operation.reply for operation in self.operations)]
        self.inputs = dict(self._types_in(bodies))
        """The named types of requests, each after those that it uses."""
        self.outputs = dict(self._types_in(replies))
        """The same, of replies."""

    def _types_in(self, part: object) -> Iterator[tuple[str, Schema]]:
        if isinstance(part, dict) and "$ref" in part:
            schema = self._schemas[name := name_of(part)]
            yield from self._types_in(schema)
            yield name, schema
        elif isinstance(part, dict | list):
            for value in part.values() if isinstance(part, dict) else part:
                yield from self._types_in(value)


def name_of(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def fields_of(schema: Schema) -> list[Field]:
    required = schema.get("required", ())
    return [Field(name, one, name in required) for name, one in schema["properties"].items()]


def _operations_of(path: str, methods: dict[str, Any]) -> Iterator[Operation]:
    """Of a GET and its POST, the POST is used: it has room, and keeps ids out of proxies' logs."""
    if {"get", "post"} <= methods.keys():
        names = {key: methods["get"][key] for key in ("operationId", "summary")}
        _check_repeatable(path, methods["post"])
        methods = {"post": methods["post"] | names}
    elif "post" in methods:
        _check_repeatable(path, methods["post"])
    for method, operation in methods.items():
        body = operation.get("requestBody")
        reply = next(one for status, one in operation["responses"].items() if status != "default")
        yield Operation(
            name=operation["operationId"],
            summary=operation["summary"].removesuffix(_CHANGES_NOTHING).strip(),
            method=method.upper(),
            path=path,
            path_fields=_parameters(operation, "path"),
            query_fields=_parameters(operation, "query"),
            body=body and body["content"]["application/json"]["schema"],
            reply=reply["content"]["application/json"]["schema"],
            is_for_pages={} in operation["security"],
        )


def _check_repeatable(path: str, post: dict[str, Any]) -> None:
    """The clients retry every call, which HTTP allows for the other methods."""
    if not post["summary"].endswith(_CHANGES_NOTHING):
        raise ValueError(f"POST {path} may be unsafe to retry: it lacks {_CHANGES_NOTHING!r}")


def _parameters(operation: dict[str, Any], place: str) -> list[Field]:
    return [
        Field(one["name"], one["schema"] | {"description": one["description"]}, one["required"])
        for one in operation["parameters"]
        if one["in"] == place and one["name"] != "format"  # the clients read only JSON
    ]


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _tighten(schemas: dict[str, Schema]) -> None:
    """The document says what the server puts up with. The types say what a program should send."""
    number = {"type": "number"}
    money = [_TEXT | {"format": "decimal"}, number]
    time = [_TEXT | {"format": "date-time"}, number]
    kinds: dict[str, list[Schema]] = {
        "time": time,
        "amount": money,
        "quantity": [{"type": "integer"}],
        "items": [{"type": "array", "items": _reference("SentItem")}],
    }
    for name, required in (("SentEvent", "type"), ("SentItem", "itemid")):
        for field, schema in schemas[name]["properties"].items():
            schema["anyOf"] = kinds.get(field, [_TEXT]) + ([] if field == required else [_NULL])
        schemas[name]["required"] = [required]
    schemas["SentEvent"]["properties"]["type"] = schemas["Event"]["properties"]["type"]
    schemas["SentEvent"]["description"] = "An event. It has `items`, or the fields of its one item."

    del schemas["ItemUpdate"]["description"]  # which offers other spellings
    item_fields = schemas["ItemUpdate"]["properties"]
    item_fields["added"]["anyOf"] = [time[0], {"type": "integer"}]
    for field in ("price", "old_price", "sale_price"):
        item_fields[field]["anyOf"] = [*money, _NULL]

    for name in ("RecommendRequest", "PageRequest", "PageSlot", "RankRequest"):  # null is missing
        for one in fields_of(schemas[name]):
            if not one.is_required:
                kind = _reference("StrategyName") if one.name == "strategy" else one.schema
                nullable = {"anyOf": [kind, _NULL], "description": one.description}
                schemas[name]["properties"][one.name] = nullable

    for name in ("Traces", "Forgotten"):  # their fields have defaults, but are always sent
        schemas[name]["required"] = list(schemas[name]["properties"])
