"""Which route a path belongs to."""

import re
from collections.abc import Collection
from urllib.parse import unquote_to_bytes


class Paths:
    """A route's path may have one `{name}`, which takes any text and gives a parameter."""

    def __init__(self, routes: Collection[str]) -> None:
        self._fixed = {route for route in routes if "{" not in route}
        self._templates = [
            (route, *re.split("[{}]", route)) for route in routes if route not in self._fixed
        ]

    def find(self, path: str) -> tuple[str | None, dict[str, list[bytes]]]:
        if path in self._fixed:
            return path, {}
        for route, start, name, end in self._templates:
            if path.startswith(start) and path.endswith(end, len(start) + 1):
                value = path[len(start) : len(path) - len(end)]
                return route, {name: [unquote_to_bytes(value.encode("latin-1"))]}
        return None, {}
