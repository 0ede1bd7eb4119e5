"""The Python client's types.py and operations.py."""

import json
import keyword
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from clients.generator.api import NOTICE, Api, Field, Operation, Schema, fields_of, name_of

_PACKAGE = Path(__file__).parents[1] / "python/tinyrec_client"
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_INPUT_FORMATS = {"decimal": "Decimal | str", "date-time": "datetime | str"}

_TYPES_HEAD = f'''\
"""The shapes of requests and replies. They are plain dicts.

{NOTICE}
"""

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Literal

if sys.version_info >= (3, 11):
    from typing import NotRequired, TypedDict
else:
    from typing_extensions import NotRequired, TypedDict
'''
_OPERATIONS_HEAD = f'''\
"""A method for each operation of the API.

{NOTICE}
"""

from collections.abc import Sequence
from typing import Literal

from tinyrec_client import types
from tinyrec_client.transport import LIST_SECONDS, Transport, given, segment, to_json


class Operations:
    _transport: Transport
'''


def python_files(api: Api) -> dict[Path, str]:
    spread = {name_of(one.body) for one in api.operations if one.body and "$ref" in one.body}
    types = [
        *(_definition(name, one, True) for name, one in api.inputs.items() if name not in spread),
        *(_definition(name, one, False) for name, one in api.outputs.items()),
    ]
    methods = [textwrap.indent(_method(one, api), "    ") for one in api.operations]
    files = {"types.py": [_TYPES_HEAD, *types], "operations.py": [_OPERATIONS_HEAD, *methods]}
    return {_PACKAGE / name: _formatted("\n".join(parts), name) for name, parts in files.items()}


def _type(schema: Schema, is_input: bool, module: str = "") -> str:
    def inner(one: Schema) -> str:
        return _type(one, is_input, module)

    match schema:
        case {"$ref": _}:
            return module + name_of(schema)
        case {"anyOf": options}:
            return " | ".join(map(inner, options))
        case {"enum": values}:
            return f"Literal{json.dumps(values)}"
        case {"prefixItems": [first, *_]}:
            return f"list[{inner(first)}]"
        case {"type": "array", "items": items}:
            # A str is a Sequence[str] too, and would pass for a list of ids.
            kind = "Sequence" if is_input and inner(items) != "str" else "list"
            return f"{kind}[{inner(items)}]"
        case {"type": "object", "additionalProperties": values}:
            return f"{'Mapping' if is_input else 'dict'}[str, {inner(values)}]"
        case {"format": name} if is_input:
            return _INPUT_FORMATS[name]
    return _SCALARS[schema["type"]]


def _definition(name: str, schema: Schema, is_input: bool) -> str:
    if "properties" not in schema:
        return f"{name} = {_type(schema, is_input)}\n"
    lines = [_docstring(schema.get("description", ""), 92)]
    for field in fields_of(schema):
        kind = _type(field.schema, is_input)
        lines.append(f"{field.name}: {kind if field.is_required else f'NotRequired[{kind}]'}")
        lines.append(_docstring(field.description, 92))
    body = textwrap.indent("\n".join(filter(None, lines)), "    ")
    return f"class {name}(TypedDict):\n{body}\n"


def _method(operation: Operation, api: Api) -> str:
    """The fields of a body that is an object become parameters."""
    path = re.sub(r"\{(\w+)\}", r"{segment(\1, '\1')}", operation.path)
    call = [f'"{operation.method}"', f'{"f" if operation.path_fields else ""}"{path}"']
    fields, before = [*operation.path_fields, *operation.query_fields], ""
    if operation.query_fields:
        before = f"query = {_dict_of(operation.query_fields)}"
        call.append("query=query")
    if operation.body and "$ref" in operation.body:
        fields += (in_body := fields_of(api.inputs[name_of(operation.body)]))
        before += f"\nbody = {_dict_of(in_body)}"
        call.append("body=to_json(given(body))")
    elif operation.body:
        fields.append(Field(name := operation.path.rpartition("/")[2], operation.body, True))
        call.append(f"body=to_json({name})")
    call.append("timeout=timeout")
    if operation.is_for_pages:
        call.append("default_timeout=LIST_SECONDS")
    parameters = [
        "self",
        *(_parameter(field) for field in fields if field.is_required),
        "*",
        *(_parameter(field) for field in fields if not field.is_required),
        "timeout: float | None = None",
    ]
    reply = _type(operation.reply, False, "types.")
    lines = [
        _method_docstring(operation.summary, fields),
        before.strip(),
        f"reply: {reply} = self._transport.call({', '.join(call)})",
        "return reply",
    ]
    name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", operation.name)
    body = textwrap.indent("\n".join(filter(None, lines)), "    ")
    return f"def {name}({', '.join(parameters)}) -> {reply}:\n{body}\n"


def _identifier(field: Field) -> str:
    return f"{field.name}_" if keyword.iskeyword(field.name) else field.name


def _parameter(field: Field) -> str:
    parameter = f"{_identifier(field)}: {_type(field.schema, True, 'types.')}"
    return parameter if field.is_required else f"{parameter.removesuffix(' | None')} | None = None"


def _dict_of(fields: list[Field]) -> str:
    entries = (f'"{field.name}": {_identifier(field)}' for field in fields)
    return f"{{{', '.join(entries)}}}"


def _docstring(text: str, width: int) -> str:
    wrapped = "\n\n".join(textwrap.fill(part, width) for part in text.split("\n\n"))
    is_one_line = "\n" not in wrapped and len(wrapped) < width - 2 and not wrapped.endswith('"')
    return text and (f'"""{wrapped}"""' if is_one_line else f'"""{wrapped}\n"""')


def _method_docstring(summary: str, fields: list[Field]) -> str:
    described = [f"{_identifier(one)}: {one.description}" for one in fields if one.description]
    if not described:
        return _docstring(summary, 88)
    wrapper = textwrap.TextWrapper(92, initial_indent=" " * 4, subsequent_indent=" " * 8)
    lines = "\n".join(map(wrapper.fill, described))
    return f'"""{textwrap.fill(summary, 88)}\n\nArgs:\n{lines}\n"""'


def _formatted(source: str, name: str) -> str:
    ruff = [sys.executable, "-m", "ruff", "format", f"--stdin-filename={_PACKAGE / name}"]
    return subprocess.check_output(ruff, input=source, encoding="utf-8")
