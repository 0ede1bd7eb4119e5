"""A small shop at `/shop`, whose four pages show slots and use the tracker."""

from dataclasses import dataclass
from importlib.resources import files
from string import Template

from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.catalog.routes import ITEMS_TO_LOOK_UP
from tinyrec.ids import Item
from tinyrec.serving.access import Role
from tinyrec.serving.arguments import Text
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response
from tinyrec.serving.routes import route, text_of
from tinyrec_app.console.pages import file_response
from tinyrec_app.demo.shop import listings

_PAGES = ("product", "cart", "category")
_FILES = ("shop.css", "shop.js", "cart.js", "products.js")

_NAME = Text("name", "product, cart, category, or a file that those use.", 100)
_CATEGORY = Text("category", "Its id. Without one, the reply has only the top categories.", 1024)


@dataclass(frozen=True)
class DemoShopRoutes:
    _catalog: LiveCatalog

    @route("GET /shop", Role.STRANGER, reply=text_of("text/html"))
    async def shop_home(self, _: HttpRequest) -> Response:
        """The home page of the demo's shop."""
        return _page("home", root="./")

    @route("GET /shop/{name}", Role.STRANGER, _NAME, reply=text_of("*/*"))
    async def shop_page(self, http: HttpRequest) -> Response:
        """Another of its pages, or one of its files."""
        if (name := _NAME.of(http.arguments)) in _PAGES:
            return _page(name, root="../")
        if name not in _FILES:
            raise ServiceError(Code.NOT_FOUND, "the shop has no such page")
        return file_response(name, _read(name).encode())

    @route("GET /shop-products.json", Role.STRANGER, ITEMS_TO_LOOK_UP)
    async def shop_products(self, http: HttpRequest) -> listings.Products:
        """Titles, pictures and prices of the demo's items, which any page may see."""
        items = [Item.parse(item, "item") for item in ITEMS_TO_LOOK_UP.of(http.arguments)]
        return listings.products(self._catalog.value, items)

    @route("GET /shop-category.json", Role.STRANGER, _CATEGORY)
    async def shop_category(self, http: HttpRequest) -> listings.Category:
        """A category's newest products, and the categories below it."""
        return listings.category(self._catalog.value, _CATEGORY.of(http.arguments))


def _page(name: str, root: str) -> Response:
    """`root` leads from the page to the server's own address, which a proxy may have moved."""
    page = Template(_read("layout.html")).substitute(
        name=name, root=root, content=_read(f"{name}.html")
    )
    return file_response(f"{name}.html", page.encode())


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")
