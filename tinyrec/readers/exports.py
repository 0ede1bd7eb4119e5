"""The exports that need no flags: how each is recognised, and what its columns are."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from tinyrec.readers.roles import fold

AUTO, PLAIN = "auto", "plain"


class SharedFields(Struct, frozen=True):
    """Columns that only one row of a product or an order fills."""

    key: str
    """The column in which a row names its product or order."""
    columns: tuple[str, ...]
    parent: str = ""
    """The column in which that row has the name, if not `key`. Rows then keep their own values."""
    number: str = ""
    """The column by which that row is named as `id:12`, if it has no name."""


@dataclass(frozen=True)
class Export:
    maker: str
    """Its name in `--format`."""
    title: str
    signs: tuple[str, ...]
    """A file is this export if it has all the columns in any one of these lists."""
    columns: Mapping[str, str]
    """By role. Of names with `|` between them, each row takes the first that has a value."""
    variant_id: str = ""
    """Where an item is a product, the column by which orders name its variants."""
    of_variants: Mapping[str, str] = field(default_factory=dict)
    """In place of some of those, where the user has mapped the item to another column."""
    shared: SharedFields | None = None
    sold_out: str = ""
    """A filter for the rows that cannot be bought."""
    unpublished: str = ""
    """A filter for those of them that no stock would put on sale."""
    stock_columns: tuple[str, ...] = ()
    """With none of these, the file says nothing of that."""
    placeholders: tuple[str, ...] = ()
    """What it writes in place of an id that it lacks."""
    in_utc: tuple[str, ...] = ()
    """Times that are in UTC and do not say so."""
    unpaid: tuple[str, ...] = ()
    """Statuses that elsewhere are a sale."""
    packed: str = ""
    """A pattern for the columns whose cells hold the list of an order's lines."""
    prefixes: Mapping[str, str] = field(default_factory=dict)
    """By role, what goes before each value."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """By column, a pattern whose group `value` is all that is read of a cell."""
    is_log: bool = False
    """Whether its records are events, which differ in their keys and may be sent twice."""
    is_net: bool = False
    """Whether a line's quantity goes down when some of it is refunded."""
    lists_categories: bool = False
    """Whether a cell has several, with commas between them."""

    def fits(self, names: Collection[str]) -> bool:
        """The names are folded."""
        return any(all(fold(name) in names for name in sign.split(",")) for sign in self.signs)

    def packed_columns(self, names: Collection[str]) -> list[str]:
        return [name for name in names if self.packed and re.fullmatch(self.packed, name)]

    def names_of(self, role: str) -> list[str]:
        return self.columns[role].split("|") if role in self.columns else []


def _shopify_products(
    title: str,
    handle: str,
    sku: str,
    published: str,
    images: str,
    inventory: str,
    prices: str,
    description: str,
) -> Export:
    """Shopify has two sets of names for one layout."""
    image, (price, old_price) = images.split("|")[1], prices.split(",")
    unpublished = f"\"{published}\" = FALSE OR Status IN ('draft', 'archived')"
    tracker, quantity, policy = (f'"{name}"' for name in inventory.split(","))
    of_variant = " OR ".join(f"\"{name}\" != ''" for name in (sku, "Option1 Value", price))
    of_product = ("Title", image, published, "Status", "Type", "Product Category", "Vendor", "Tags")
    return Export(
        "shopify",
        title,
        signs=tuple(f"{handle},{name}" for name in (image, "Option1 Value", f"Title,{sku}")),
        columns={
            "item": handle,
            "title": "Title",
            "picture": image,
            "link": handle,
            "category": "Product Category|Type",
            "description": description,
            "brand": "Vendor",
            "tags": "Tags",
            "price": price,
            "old_price": old_price,
            "count": quantity.strip('"'),
            "sku": sku,
        },
        variant_id=sku,
        of_variants={"picture": images, "group": handle},
        shared=SharedFields(handle, (*of_product, description)),
        sold_out=(
            f"{unpublished}"
            f" OR {quantity} <= 0 AND NOT {tracker} = '' AND NOT {policy} IN ('continue', 'true')"
            f" OR \"{image}\" != '' AND {quantity} = '' AND NOT ({of_variant})"  # only a picture
        ),
        unpublished=unpublished,
        stock_columns=(published, "Status", quantity.strip('"')),
        prefixes={"link": "/products/"},
    )


_WOO_UNPUBLISHED = (
    "Published IN ('0', '-1', '''-1', '2') OR \"Visibility in catalog\" IN ('hidden', 'search')"
)
_SNOWPLOW = "com_snowplowanalytics_snowplow_ecommerce"
_SNOWPLOW_PRODUCT = f"contexts_{_SNOWPLOW}_product_1[]"

EXPORTS = (
    Export(
        "shopify",
        "Shopify orders",
        signs=("Name,Created at,Lineitem quantity", "Name,Lineitem sku"),
        columns={
            "order": "Name",
            "time": "Created at",
            "user": "Email",
            "item": "Lineitem sku",
            "title": "Lineitem name",
            "quantity": "Lineitem quantity",
            "price": "Lineitem price",
            "status": "Financial Status",
            "cancelled": "Cancelled at|Canceled at",
        },
        shared=SharedFields(
            "Name",
            (
                *("Id", "Email", "Created at", "Paid at", "Cancelled at", "Canceled at"),
                *("Financial Status", "Fulfillment Status", "Source", "Location", "Tags", "Total"),
                "Note Attributes",
            ),
        ),
        parts={"Note Attributes": r"(?m)^_tinyrec: *(?P<value>\S+)"},
    ),
    Export(
        "shopify",
        "Shopify inventory",
        signs=("Handle,SKU,Location",),
        columns={
            "item": "Handle",
            "title": "Title",
            "stock": "Available (not editable)|Available|On hand (current)|On hand",
            "sku": "SKU",
        },
        variant_id="SKU",
        of_variants={"group": "Handle"},
    ),
    _shopify_products(
        "Shopify products",
        "Handle",
        "Variant SKU",
        "Published",
        "Variant Image|Image Src",
        "Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy",
        "Variant Price,Variant Compare At Price",
        "Body (HTML)",
    ),
    _shopify_products(
        "Shopify products (newer names)",
        "URL handle",
        "SKU",
        "Published on online store",
        "Variant image URL|Product image URL",
        "Inventory tracker,Inventory quantity,Continue selling when out of stock",
        "Price,Compare-at price",
        "Description",
    ),
    Export(
        "woocommerce",
        "WooCommerce products",
        signs=("Type,SKU,Name,In stock?", "Type,SKU,Name,Regular price"),
        columns={
            "item": "SKU|ID",
            "title": "Name",
            "picture": "Images",
            "link": "ID",
            "category": "Categories",
            "description": "Short description|Description",
            "brand": "Brands",
            "tags": "Tags",
            "group": "Parent",
            "price": "Regular price",
            "sale_price": "Sale price",
            "count": "Stock",
        },
        shared=SharedFields(
            "Parent", ("Images", "Categories", "Brands", "Tags"), parent="SKU", number="ID"
        ),
        sold_out=f'"In stock?" = FALSE OR {_WOO_UNPUBLISHED}',
        unpublished=_WOO_UNPUBLISHED,
        stock_columns=("In stock?", "Published"),
        prefixes={"link": "/?p="},
        lists_categories=True,
    ),
    Export(
        "woocommerce",
        "WooCommerce orders",
        signs=(
            *(f"order_id,order_date,status,{n}" for n in ("item_sku", "line_items", "line_item_1")),
            "id,status,date_created_gmt,line_items[].product_id",
        ),
        columns={
            "order": "order_id|id",
            "time": "order_date|date_created_gmt",
            "user": "customer_id",
            "item": "item_sku|item_product_id|line_items[].sku|line_items[].variation_id"
            "|line_items[].product_id",
            "quantity": "item_quantity|line_items[].quantity",
            "returned": "item_refunded_qty|line_items[].refunded_qty",
            "amount": "item_total|line_items[].total",
            "status": "status",
        },
        placeholders=("0", "unknown_product"),
        in_utc=("date_created_gmt",),
        unpaid=("pending",),
        packed=r"line_items|line_item_\d+",
        is_net=True,
    ),
    Export(
        "woocommerce",
        "WooCommerce orders (Advanced Order Export)",
        signs=("Order Number,Order Date,Quantity (- Refund)", "Order Number,Order Status,Item #"),
        columns={
            "order": "Order Number",
            "time": "Order Date",
            "user": "Email (Billing)",
            "item": "SKU|Product Id",
            "quantity": "Quantity (- Refund)|Quantity",
            "price": "Item Cost",
            "status": "Order Status",
        },
        shared=SharedFields("Order Number", ("Order Date", "Order Status", "Email (Billing)")),
        is_net=True,
    ),
    Export(
        "merchant",
        "Google Merchant feed",
        signs=("id,link,image_link", "id,title,price,availability,condition"),
        columns={
            "item": "id",
            "title": "title",
            "picture": "image_link",
            "link": "link",
            "category": "product_type|google_product_category",
            "available": "availability",
            "group": "item_group_id",
        },
    ),
    Export(
        "ga4",
        "GA4 BigQuery export",
        signs=("event_timestamp,event_name,user_pseudo_id",),
        columns={
            "time": "event_timestamp",
            "event": "event_name",
            "user": "user_id",
            "visitor": "user_pseudo_id",
            "order": "ecommerce.transaction_id",
            "item": "items[].item_id",
            "quantity": "items[].quantity",
            "amount": "items[].item_revenue|items[].item_refund",
            "price": "items[].price",
        },
        placeholders=("(not set)",),
        is_log=True,
    ),
    Export(
        "segment",
        "Segment events",
        signs=(
            *("messageId,timestamp,type", "anonymousId,event,properties.product_id"),
            "anonymousId,event,properties.products[].product_id",
        ),
        columns={
            "event_id": "messageId",
            "time": "timestamp|receivedAt",
            "event": "event|type",
            "user": "userId",
            "visitor": "anonymousId",
            "order": "properties.order_id",
            "item": "properties.products[].product_id|properties.products[].sku"
            "|properties.product_id|properties.sku",
            "quantity": "properties.products[].quantity|properties.quantity",
            "price": "properties.products[].price|properties.price",
        },
        is_log=True,
    ),
    Export(
        "segment",
        "Segment warehouse table",
        signs=("anonymous_id,received_at,event,event_text",),
        columns={
            "event_id": "id",
            "time": "timestamp|received_at",
            "event": "event_text",
            "user": "user_id",
            "visitor": "anonymous_id",
            "order": "order_id",
            "item": "products[].product_id|products[].sku|product_id|sku",
            "quantity": "products[].quantity|quantity",
            "price": "products[].price|price",
        },
        in_utc=("timestamp", "received_at"),
        packed="products",
        is_log=True,
    ),
    Export(
        "snowplow",
        "Snowplow events",
        signs=("collector_tstamp,domain_userid", "derived_tstamp,domain_userid"),
        columns={
            "event_id": "event_id",
            "time": "derived_tstamp|collector_tstamp",
            "event": f"unstruct_event_{_SNOWPLOW}_snowplow_ecommerce_action_1.type"
            "|ecommerce_action_type|se_action|event_name|event",
            "user": "user_id",
            "visitor": "domain_userid",
            "order": f"contexts_{_SNOWPLOW}_transaction_1[].transaction_id"
            f"|contexts_{_SNOWPLOW}_refund_1[].transaction_id|ti_orderid",
            "item": f"{_SNOWPLOW_PRODUCT}.id|ti_sku",
            "quantity": f"{_SNOWPLOW_PRODUCT}.quantity|ti_quantity",
            "price": f"{_SNOWPLOW_PRODUCT}.price|ti_price",
        },
        in_utc=("derived_tstamp", "collector_tstamp"),
        is_log=True,
    ),
)
NO_EXPORT = Export(PLAIN, "", (), {})
BY_TITLE = {export.title: export for export in (NO_EXPORT, *EXPORTS)}
FORMATS = (AUTO, *dict.fromkeys(export.maker for export in EXPORTS), PLAIN)


def export_of(names: Collection[str], chosen: str) -> Export:
    """With a maker `chosen`, a file that fits none of its exports is the one it has most of."""
    present = set(map(fold, names))
    candidates = [export for export in EXPORTS if chosen in (AUTO, export.maker)]
    if fitting := next((export for export in candidates if export.fits(present)), None):
        return fitting
    if chosen in (AUTO, PLAIN):
        return NO_EXPORT

    def columns_present(export: Export) -> int:
        return sum(fold(n) in present for role in export.columns for n in export.names_of(role))

    return max(candidates, key=columns_present)
