"""A small shop that shows some slots and uses the tracker, at `/shop`."""

from dataclasses import dataclass
from importlib.resources import files

from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.catalog.routes import ITEMS_TO_LOOK_UP, DetailsReply, look_up
from tinyrec.serving.access import Role
from tinyrec.serving.http_messages import HttpRequest, Response
from tinyrec.serving.routes import route, text_of
from tinyrec_app.console.pages import file_response


@dataclass(frozen=True)
class DemoShopRoutes:
    _catalog: LiveCatalog

    @route("GET /shop", Role.STRANGER, reply=text_of("text/html"))
    async def shop_page(self, _: HttpRequest) -> Response:
        """The demo's shop."""
        return _file("shop.html")

    @route("GET /shop.js", Role.STRANGER, reply=text_of("text/javascript"))
    async def shop_script(self, _: HttpRequest) -> Response:
        """The script of the demo's shop."""
        return _file("shop.js")

    @route("GET /shop.css", Role.STRANGER, reply=text_of("text/css"))
    async def shop_style(self, _: HttpRequest) -> Response:
        """The style of the demo's shop."""
        return _file("shop.css")

    @route("GET /shop.json", Role.STRANGER, ITEMS_TO_LOOK_UP)
    async def shop_items(self, http: HttpRequest) -> DetailsReply:
        """Titles, pictures and prices of the demo's items, which any page may see."""
        return look_up(self._catalog.value, http)


def _file(name: str) -> Response:
    return file_response(name, files(__name__).joinpath(name).read_bytes())
