"""One OpenAPI document, from the part that each feature keeps beside its routes."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import msgspec


def openapi_document(packages: Sequence[str], types: Sequence[type] = ()) -> dict[str, Any]:
    """The first package has the whole frame. The others add paths, and `types` add schemas."""
    document, *parts = (
        msgspec.json.decode(files(name).joinpath("openapi.json").read_bytes(), type=dict[str, Any])
        for name in packages
    )
    for part in parts:
        document["paths"] |= part["paths"]
        for kind, components in part["components"].items():
            document["components"].setdefault(kind, {}).update(components)
    _, schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    document["components"]["schemas"] |= schemas
    return document


def query_parameters(document: dict[str, Any]) -> dict[str, frozenset[str]]:
    """The names that each path takes in its query, by any method."""

    def resolved(parameter: dict[str, Any]) -> Any:
        shared = document["components"]["parameters"]
        return shared[parameter["$ref"].rpartition("/")[2]] if "$ref" in parameter else parameter

    def names(operations: dict[str, Any]) -> frozenset[str]:
        given = (
            resolved(one) for each in operations.values() for one in each.get("parameters", ())
        )
        return frozenset(parameter["name"] for parameter in given if parameter["in"] == "query")

    return {path: names(operations) for path, operations in document["paths"].items()}
