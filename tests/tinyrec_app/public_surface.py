"""What programs may rely on, as one line for each command, option, route and field.

Each release keeps its lines in `released/`, under the next number:

    python -m tests.tinyrec_app.public_surface > tests/tinyrec_app/released_surfaces/N.txt
"""

import sys
from functools import reduce
from operator import getitem

import click

from protos import recall_pb2
from tinyrec_app.cli.main import tinyrec
from tinyrec_app.servers.api import document


def of_commands(command, name="tinyrec"):
    context = click.Context(command)
    yield name
    arguments = [param for param in command.params if isinstance(param, click.Argument)]
    least = sum(max(argument.nargs, 1) for argument in arguments if argument.required)
    is_open = any(argument.nargs < 0 for argument in arguments)
    most = 3 if is_open else sum(argument.nargs for argument in arguments)
    yield from (f"{name} takes {count} arguments" for count in range(least, most + 1))
    for param in command.params:
        flags = [*param.opts, *param.secondary_opts] if param not in arguments else ["ARGUMENT"]
        for start in (f"{name} {flag}" for flag in flags):
            yield from (f"{start} {choice}" for choice in getattr(param.type, "choices", ()))
            if param not in arguments:
                yield from (f"{start} {promise}" for promise in _of_option(param))
    for one in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from of_commands(command.get_command(context, one), f"{name} {one}")


def _of_option(option):
    yield "is a flag" if option.is_flag else "takes a value"
    if option.multiple:
        yield "repeats"
    if option.envvar:
        yield f"is also {option.envvar}"
    if not option.required:
        yield "is optional"
    is_plain = isinstance(option.default, str | int | float) and not option.is_flag
    if is_plain and option.default != sys.executable:
        yield f"defaults to {option.default!r}"


def of_routes(openapi):
    def resolved(part):
        return reduce(getitem, part["$ref"].split("/")[1:], openapi) if "$ref" in part else part

    def fields(schema, path, within=()):
        if name := schema.get("$ref"):
            if name not in within:
                yield from fields(resolved(schema), path, (*within, name))
            return
        kinds = schema.get("type", [])
        kinds = {kinds} if isinstance(kinds, str) else set(kinds)
        values = map(repr, schema["enum"]) if "enum" in schema else kinds - {"object", "array"}
        yield from (f"{path} may be {value}" for value in values)
        for other in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from fields(other, path, within)
        for key, mark in ("items", "[]"), ("additionalProperties", ".*"):
            if isinstance(schema.get(key), dict):
                yield from fields(schema[key], path + mark, within)
        for field, inner in schema.get("properties", {}).items():
            yield from fields(inner, f"{path}.{field}", within) if inner else [f"{path}.{field}"]

    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            yield (route := f"{method.upper()} {path}")
            for parameter in map(resolved, operation.get("parameters", ())):
                if parameter["in"] != "header":
                    name = f"{route} ?{parameter['name']}"
                    yield from fields(parameter["schema"], name)
                    yield from () if parameter.get("required") else [f"{name} is optional"]
            replies = {code: one for code, one in operation["responses"].items() if code < "3"}
            for part, message in ({"body": operation.get("requestBody", {})} | replies).items():
                for media in resolved(message).get("content", {}).values():
                    yield from fields(media.get("schema", {}), f"{route} {part}")


def of_grpc():
    for service in recall_pb2.DESCRIPTOR.services_by_name.values():
        for call in service.methods:
            yield f"gRPC {call.full_name}({call.input_type.name}) gives {call.output_type.name}"
    for message in recall_pb2.DESCRIPTOR.message_types_by_name.values():
        for field in message.fields:
            kind = field.message_type.name if field.message_type else f"type {field.type}"
            many = "repeated " * field.is_repeated
            yield f"gRPC {field.full_name} is field {field.number}, of {many}{kind}"


def todays_surface():
    return {*of_commands(tinyrec), *of_routes(document()), *of_grpc()}


if __name__ == "__main__":
    print(*sorted(todays_surface()), sep="\n")
