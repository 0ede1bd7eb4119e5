"""The JavaScript client's types.d.ts, the methods in its module, and the module's own types."""

import json
import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

from clients.generator.api import NOTICE, Api, Field, Operation, Schema, fields_of, name_of

PACKAGE = Path(__file__).parents[1] / "js"
TSC = ("npx", "--yes", "--package=typescript@7.1.2", "tsc")

_MODULE = PACKAGE / "tinyrec-client.js"
_SCALARS = {"integer": "number"}  # TypeScript names the others as JSON Schema does
_WIDTH = 120


def javascript_files(api: Api) -> dict[Path, str]:
    queries = [one for one in api.operations if one.query_fields]
    types = [
        f"// The shapes of requests and replies.\n// {NOTICE}\n",
        *(_definition(name, schema, True) for name, schema in api.inputs.items()),
        *(_interface(_query_name(one), one.query_fields, True) for one in queries),
        *(_definition(name, schema, False) for name, schema in api.outputs.items()),
    ]
    module = _MODULE.read_text("utf-8")
    for region, is_for_pages in (("a page's operations", True), ("a server's operations", False)):
        methods = [_method(one) for one in api.operations if one.is_for_pages == is_for_pages]
        module = _with_region(module, region, textwrap.indent("\n".join(methods), "  "))
    return {PACKAGE / "types.d.ts": "\n".join(types), _MODULE: module}


def declarations() -> dict[Path, str]:
    """What tsc makes of the module's JSDoc, which it checks strictly. It needs Node and npm."""
    path = _MODULE.with_suffix(".d.ts")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*TSC, "--project", PACKAGE, "--outDir", folder], check=True)
        text = Path(folder, path.name).read_text("utf-8")
    return {path: f"// scripts/clients writes this from {_MODULE.name}. Do not edit it.\n{text}"}


def _with_region(module: str, name: str, text: str) -> str:
    before, rest = module.split(start := f"  // #region {name}, written by scripts/clients\n")
    return f"{before}{start}\n{text}\n{rest[rest.index('  // #endregion') :]}"


def _type(schema: Schema, is_input: bool, module: str = "") -> str:
    def inner(one: Schema) -> str:
        return _type(one, is_input, module)

    match schema:
        case {"$ref": _}:
            return module + name_of(schema)
        case {"anyOf": options}:
            return " | ".join(map(inner, options))
        case {"enum": values}:
            return " | ".join(map(json.dumps, values))
        case {"prefixItems": items}:
            return f"[{', '.join(map(inner, items))}]"
        case {"type": "array", "items": items}:
            kind = f"({inner(items)})" if "anyOf" in items or "enum" in items else inner(items)
            return f"readonly {kind}[]" if is_input else f"{kind}[]"
        case {"type": "object", "additionalProperties": values}:
            return f"Record<string, {inner(values)}>"
        case {"format": "date-time"} if is_input:
            return "Date | string"
    return str(_SCALARS.get(schema["type"], schema["type"]))


def _definition(name: str, schema: Schema, is_input: bool) -> str:
    if "properties" not in schema:
        return f"export type {name} = {_type(schema, is_input)};\n"
    return _comment(schema.get("description", "")) + _interface(name, fields_of(schema), is_input)


def _interface(name: str, fields: list[Field], is_input: bool) -> str:
    def member(field: Field) -> str:
        kind = _type(field.schema, is_input)
        if field.is_required:
            return f"{field.name}: {kind};\n"
        return f"{field.name}?: {kind}{' | undefined' if is_input else ''};\n"

    members = "".join(_comment(field.description) + member(field) for field in fields)
    return f"export interface {name} {{\n{textwrap.indent(members, '  ')}}}\n"


def _query_name(operation: Operation) -> str:
    return f"{operation.name[0].upper()}{operation.name[1:]}Query"


def _method(operation: Operation) -> str:
    """Its parameters are those of the path, then the query or the body, and then the options."""
    tags = {one.name: f"{{string}} {one.name} {one.description}" for one in operation.path_fields}
    path = re.sub(r"\{(\w+)\}", r'${segment(\1, "\1")}', operation.path)
    call = [f'method: "{operation.method}"', f"path: `{path}`" if tags else f'path: "{path}"']
    if operation.query_fields:
        is_required = any(field.is_required for field in operation.query_fields)
        tags["query"] = f"{{api.{_query_name(operation)}}} {'query' if is_required else '[query]'}"
        call.append("query")
    if operation.body:
        name = "request" if "$ref" in operation.body else operation.path.rpartition("/")[2]
        tags[name] = f"{{{_type(operation.body, True, 'api.')}}} {name}"
        call.append(f"body: toJson({name})")
    if operation.is_for_pages:
        call.append("defaultTimeout: LIST_MS")
    tags["options"] = "{CallOptions} [options]"
    returns = f"@returns {{Promise<{_type(operation.reply, False, 'api.')}>}}"
    comment = _comment(operation.summary, *(f"@param {tag}" for tag in tags.values()), returns)
    return (
        f"{comment}async {operation.name}({', '.join(tags)}) {{\n"
        f"  const call = {{ {', '.join(call)} }};\n"
        "  return transportOf(this).call(call, options);\n"
        "}\n"
    )


def _comment(text: str, *tags: str) -> str:
    lines = [*textwrap.wrap(text, _WIDTH - 9), *tags]
    if len(lines) <= 1:
        return "".join(f"/** {line} */\n" for line in lines)
    return "".join(["/**\n", *(f" * {line}\n" for line in lines), " */\n"])
