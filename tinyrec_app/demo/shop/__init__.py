"""A small shop that shows two slots and uses the tracker, at `/shop`."""

from importlib.resources import files

from tinyrec.serving.http_messages import Route, always
from tinyrec_app.console.pages import file_response


def routes(details: Route) -> dict[str, Route]:
    """`details` looks up items, whose titles and pictures any page may see."""
    return {
        "/shop.json": details,
        "/shop": _file("shop.html"),
        "/shop.js": _file("shop.js"),
        "/shop.css": _file("shop.css"),
    }


def _file(name: str) -> Route:
    return always(file_response(name, files(__name__).joinpath(name).read_bytes()))
