"""One OpenAPI document, from the part that each feature keeps beside its routes."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import msgspec


def openapi_document(packages: Sequence[str], types: Sequence[type]) -> dict[str, Any]:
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
