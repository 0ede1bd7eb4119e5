"""Make workbooks, archives, and events as their makers write them."""

import io
import json
import zipfile

import openpyxl

NINE = 1_741_942_800
"""2025-03-14 09:00 UTC."""


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def archive(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return file.getvalue()


def ga4(number, kind, order, lines):
    names = {"page": "page_view", "view": "view_item", "cart": "add_to_cart", "order": "purchase"}
    return {
        "event_timestamp": (NINE + number) * 10**6,
        "event_name": names.get(kind, kind),
        "user_id": None,
        "user_pseudo_id": "v1",
        "event_params": [{"key": "page", "value": {"string_value": "x"}}],
        "ecommerce": {"transaction_id": order or "(not set)"},
        "items": [{"item_id": i, "quantity": q, "price": 2.5} for i, q in lines.items()],
    }


def segment(number, kind, order, lines):
    names = {"view": "Product Viewed", "cart": "Product Added", "order": "Order Completed"}
    products = [{"product_id": i, "quantity": q, "price": 2.5} for i, q in lines.items()]
    common = {"messageId": f"m{number}", "anonymousId": "v1"}
    common["timestamp"] = f"2025-03-14T09:00:{number:02}.000Z"
    if kind == "page":
        return common | {"type": "page", "properties": {"path": "/"}}
    properties = {"order_id": order, "products": products} if order else products[0]
    event = names.get(kind, "Order Refunded")
    return common | {"type": "track", "event": event, "properties": properties}


def snowplow(number, kind, order, lines):
    def described(name, data):
        schema = f"iglu:com.snowplowanalytics.snowplow.ecommerce/{name}/jsonschema/1-0-2"
        return {"schema": schema, "data": data}

    action = {"view": "product_view", "cart": "add_to_cart", "order": "transaction"}.get(kind, kind)
    contexts = [
        described("product", {"id": i, "quantity": q, "price": 2.5}) for i, q in lines.items()
    ]
    contexts += [described(action, {"transaction_id": order})] if order else []
    fields = [""] * 131
    fields[3] = fields[124] = f"2025-03-14 09:00:{number:02}.000"
    fields[6], fields[15], fields[126] = f"e{number}", "v1", "page_view"
    if kind != "page":
        fields[52] = json.dumps({"schema": "x", "data": contexts})
        own = described("snowplow_ecommerce_action", {"type": action})
        fields[58] = json.dumps({"schema": "x", "data": own})
    return "\t".join(fields)
