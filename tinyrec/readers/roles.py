"""The one table of column names: what each is called in files, whichever command reads them."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`User ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\s_.\-?]+|\[]", "", unicodedata.normalize("NFKC", name)).casefold()


@dataclass(frozen=True)
class ColumnRole:
    name: str
    usual_names: tuple[str, ...]
    """Taken without a mapping; the first one present wins."""
    required: bool = False
    in_exports: str = ""
    """What the tables of known exports call it, if not by its name."""

    @property
    def needed(self) -> "ColumnRole":
        return replace(self, required=True)

    def or_else(self, *names: str) -> "ColumnRole":
        return replace(self, usual_names=(*self.usual_names, *names))

    def is_called(self, name: str) -> bool:
        return fold(name) in map(fold, self.usual_names)


def is_store(name: str) -> bool:
    return fold(name.rpartition("[].")[2]) in map(fold, STORES)


def _role(name: str, usual_names: str) -> ColumnRole:
    return ColumnRole(name, tuple(usual_names.split()))


ITEM = _role(
    "item",
    "item_id product_id item product sku item_sku product_sku variant_sku lineitem_sku stock_code"
    " item_code product_code item_no item_number article_id article_number variant_id handle asin",
)
SHOP = _role("shop", "shop_id shop store_id store")
STORES = ("store_id", "store")
"""Names of the shop that can also mean a branch, all of whose items the others have too."""
TIME = _role(
    "time",
    "timestamp time event_time datetime ts sold_at created_at date event_timestamp order_time"
    " order_date invoice_date sale_date purchase_date transaction_date event_date ordered_at"
    " date_created",
)

USER = _role("user", "user_id user customer_id")
VISITOR = _role("visitor", "visitor_id visitor anonymous_id user_pseudo_id cookie_id")
SESSION = _role("session", "session_id session user_session visit_id")
EVENT = _role("event", "operation event event_type")
OTHER_EVENT_NAMES = _role(
    "event", "event_name action action_type behavior behaviour behavior_type transaction_type type"
)
"""Such a column is the event only if it holds names of events."""

EVENT_TYPE = replace(
    _role("type", "type event event_type event_name behavior behaviour behavior_type"),
    in_exports="event",
)
EVENT_ID = replace(_role("id", "event_id id"), in_exports="event_id")
ORDER = _role("order", "order_id transaction_id")

SALE_ID = replace(_role("id", "sale_id id transaction_id txn_id order_id"), in_exports="order")
RECEIPT = _role(
    "order",
    "order_id order order_no order_number invoice invoice_no invoice_id receipt receipt_no",
)
"""A sale's order. Such a number may begin again each day or at each till, so it is no id."""
BUYER = USER.or_else("customer", "buyer", "buyer_id", "email")
QUANTITY = _role(
    "quantity",
    "quantity qty units lineitem_quantity item_quantity product_quantity order_quantity"
    " quantity_ordered qty_ordered quantity_sold qty_sold units_sold",
)
RETURNED = _role(
    "returned",
    "refunded_quantity refunded_qty qty_refunded returned_quantity qty_returned returned_qty",
)
AMOUNT = _role("amount", "amount line_total")
STATUS = _role("status", "status order_status financial_status payment_status")
CANCELLED = _role(
    "cancelled",
    "cancelled_at canceled_at cancelled canceled is_cancelled is_canceled refunded_at is_refunded"
    " voided_at",
)

TITLE = _role("title", "title name product_name item_name product_title item_title description")
PICTURE = _role(
    "picture",
    "picture image picture_url image_url image_link image_src images images.src"
    " image.src main_image photo thumbnail",
)
LINK = _role("link", "link url product_url item_url href permalink")
CATEGORY = _role("category", "category_id category categories product_category")
DESCRIPTION = _role("description", "description product_description body_html short_description")
BRAND = _role("brand", "brand brand_name vendor manufacturer")
TAGS = _role("tags", "tags keywords")
GROUP = _role("group", "group group_id item_group_id parent_id parent_sku parent")
PRICE = _role("price", "price unit_price regular_price price.amount price.value")
UNIT_PRICE = _role("price", "price unit_price item_price")
SALE_PRICE = _role("sale_price", "sale_price special_price")
SALE_START = _role(
    "sale_start",
    "sale_start sale_price_effective_date date_sale_price_starts date_on_sale_from"
    " special_from_date",
)
SALE_END = _role("sale_end", "sale_end date_sale_price_ends date_on_sale_to special_to_date")
OLD_PRICE = _role("old_price", "old_price compare_at_price list_price was_price original_price")
ADDED = _role("added", "added added_at date_added published_at created_at date_created")
AVAILABLE = _role(
    "available", "availability available in_stock is_in_stock is_available stock_status"
)
STOCK = _role(
    "stock",
    "stock stock_quantity stock_qty stock_level inventory inventory_quantity on_hand quantity qty"
    " quantity_available available_quantity qty_available qty_on_hand stock_count units_in_stock"
    " units_left",
)
SOLD_OUT = _role("sold_out", "sold_out out_of_stock is_sold_out is_out_of_stock discontinued")

OF_AN_ENTRY = ("item", "shop", "quantity", "returned", "amount", "price")
"""The roles that each entry of a record's list of items has for itself."""
OF_STOCK = (AVAILABLE.name, STOCK.name, SOLD_OUT.name)
OF_IDS = frozenset({"id", "item", "shop", "user", "visitor", "session", "order", "request"})

LABELS = {
    "item": "Product id",
    "shop": "Shop",
    "title": "Title",
    "picture": "Picture",
    "link": "Link",
    "description": "Description",
    "brand": "Brand",
    "tags": "Tags",
    "category": "Category",
    "group": "Variant of",
    "price": "Price",
    "old_price": "Price before a sale",
    "added": "First on sale",
    "sale_price": "Sale price",
    "sale_start": "Sale starts",
    "sale_end": "Sale ends",
    "available": "Can be bought",
    "stock": "Units in stock",
    "sold_out": "Sold out",
    "id": "Id of the sale",
    "time": "Date",
    "quantity": "Quantity",
    "event": "Kind of event",
    "status": "Order status",
    "cancelled": "Cancelled",
    "order": "Order number",
    "user": "Customer",
    "amount": "Total of the line",
    "returned": "Units returned",
}
"""What a page calls the roles of products and of sales."""
