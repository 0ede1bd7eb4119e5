"""Which routes a path has."""

import re
from collections.abc import Mapping
from urllib.parse import unquote_to_bytes

from serving.http_messages import Route

Methods = Mapping[str, Route]


class Paths:
    """A route's name is its path, after its method and a space unless that is GET.

    A path may have one `{name}`, which takes any text and gives a parameter.
    """

    def __init__(self, routes: Mapping[str, Route]) -> None:
        by_path: dict[str, dict[str, Route]] = {}
        for name, route in routes.items():
            method, _, path = name.rpartition(" ")
            methods = [method] if method else ["GET", "HEAD"]
            by_path.setdefault(path, {}).update(dict.fromkeys(methods, route))
        self._fixed = {path: methods for path, methods in by_path.items() if "{" not in path}
        self._templates = [
            (path, methods, re.split("[{}]", path))
            for path, methods in by_path.items()
            if "{" in path
        ]

    def find(self, path: str) -> tuple[str | None, Methods, dict[str, list[bytes]]]:
        if path in self._fixed:
            return path, self._fixed[path], {}
        for template, methods, (start, name, end) in self._templates:
            if path.startswith(start) and path.endswith(end, len(start) + 1):
                value = path[len(start) : len(path) - len(end)]
                return template, methods, {name: [unquote_to_bytes(value.encode("latin-1"))]}
        return None, {}, {}
