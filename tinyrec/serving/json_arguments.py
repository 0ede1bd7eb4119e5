"""A JSON body that stands for a URL's parameters, for requests too long for a URL."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec

from tinyrec.serving.arguments import (
    MAX_VALUES,
    Arguments,
    Parameter,
    check_names,
    invalid,
    json_body,
)

Fields = dict[str, Any]

_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list[str]}


def body_type(name: str, about: str, parameters: Iterable[Parameter], **more: object) -> type:
    """Describes such a body in OpenAPI. `more` are the types of other fields that it must have."""
    fields: list[Any] = list(more.items())
    for one in parameters:
        schema = {key: value for key, value in one.schema.items() if key != "default"}
        meta = msgspec.Meta(description=one.description, extra_json_schema=schema)
        field = one.name, Annotated[_TYPES[str(schema["type"])], meta]
        fields.append(field if one.is_required else (*field, msgspec.UNSET))
    return msgspec.defstruct(name, fields, kw_only=True, namespace={"__doc__": about})


def arguments_in(body: bytes, parameters: Iterable[Parameter]) -> Arguments:
    check_names(fields := fields_in(body), {one.name for one in parameters})
    return as_arguments(fields)


def fields_in(body: bytes) -> Fields:
    return given_fields(json_body(body, Fields))


def given_fields(fields: Mapping[str, Any]) -> Fields:
    """A field that is null counts as missing, and one whose name starts with `_` is free."""
    return {n: value for n, value in fields.items() if value is not None and not n.startswith("_")}


def as_arguments(fields: Fields) -> Arguments:
    arguments = {}
    for name, value in fields.items():
        if not isinstance(value, list):
            arguments[name] = [_text(value, name)]
        elif len(value) > MAX_VALUES:
            raise invalid(f"{name} may have {MAX_VALUES} values, and has {len(value)}")
        else:
            arguments[name] = [_text(one, name) for one in value] or [b""]
    return arguments


def _text(value: object, name: str) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, int):
        return str(value).lower().encode()
    if isinstance(value, float):
        raise invalid(f"{name} cannot be {value}: write a whole number with no point, or give text")
    raise invalid(f'{name} cannot hold objects or nested arrays. An item is written "SHOP:ITEM"')
