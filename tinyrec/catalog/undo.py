"""What a load of items tells the log of loads, and how that is taken back.

Each field is a change of its own, so that one load's titles can be undone under another's prices.
Its key is `shop NUL item NUL field`, the tree's key is empty, and a setting's is its name.
A price and its later prices are one change, `[price, later_prices]`. Otherwise an old sale could
come back over a newer price.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from msgspec.structs import astuple, replace

from tinyrec.catalog import stored_catalog
from tinyrec.catalog.products import BLANK, Key, Product
from tinyrec.readers.trees import Link
from tinyrec.readers.values import Mask
from tinyrec.storage.database import arrow_blocks, load_log
from tinyrec.storage.database.load_log import TextChange

_TREE, _UNKNOWN_ITEMS = "", "unknown_items"
HIDES_UNKNOWN_ITEMS: TextChange = _UNKNOWN_ITEMS, None, "hide"

_ATTRIBUTE = "attributes."
_FIELDS = Product.__struct_fields__
_UNSET = astuple(BLANK)
_NOT_LOGGED = ("shopid", "itemid", "attributes", "has_copies", "later_prices")
_IS_TEXT = {name for name, blank in zip(_FIELDS, _UNSET, strict=True) if blank == ""}


def changes_between(old: Mapping[Key, Product], new: Mapping[Key, Product]) -> Iterator[TextChange]:
    for key, product in new.items():
        if (before := old.get(key)) != product:
            was, now, prefix = _texts(before) if before else {}, _texts(product), "\0".join(key)
            for name in was | now:
                yield f"{prefix}\0{name}", was.get(name), now.get(name)


def tree_change(old: list[Link], new: list[Link]) -> TextChange:
    return _TREE, _json(old) if old else None, _json(new) if new else None


def revert(connection: sa.Connection, changes: pa.Table) -> Mask:
    """For the log of loads."""
    with stored_catalog.changing(connection) as writer:
        left = [_revert(writer, some) for some in arrow_blocks.cut(changes)]
    return np.concatenate([np.zeros(0, bool), *left])


def _revert(writer: stored_catalog.CatalogWriter, changes: pa.Table) -> Mask:
    names = changes["key"].to_pylist()
    of_items = [_parts(name) for name in names if name not in (_TREE, _UNKNOWN_ITEMS)]
    keys = {(shopid, itemid) for shopid, itemid, _ in of_items}
    old = stored_catalog.read_items(writer.connection, {itemid for _, itemid in keys})
    held = {name: text for name, _, text in changes_between({}, old) if text is not None}
    if _TREE in names and (tree := stored_catalog.read_tree(writer.connection)):
        held[_TREE] = _json(tree)
    if setting := (schema := writer.state.schema).unknown_items:
        held[_UNKNOWN_ITEMS] = setting
    left = load_log.revert_texts(held, changes)
    if held.pop(_UNKNOWN_ITEMS, None) != setting:
        writer.state = replace(writer.state, schema=replace(schema, unknown_items=None))
    if _TREE in names:
        writer.write_tree(msgspec.json.decode(held.pop(_TREE, "[]"), type=list[Link]))
    fields = defaultdict[Key, dict[str, str]](dict)
    for name, text in held.items():
        shopid, itemid, field = _parts(name)
        fields[shopid, itemid][field] = text
    writer.write(old, old | {key: _product(key, fields[key], old.get(key)) for key in keys})
    return left


def _parts(name: str) -> list[str]:
    return name.split("\0", 2)


def _texts(product: Product) -> dict[str, str]:
    texts = {
        name: value if name in _IS_TEXT else _json(value)
        for name, value, unset in zip(_FIELDS, astuple(product), _UNSET, strict=True)
        if value != unset and name not in _NOT_LOGGED
    }
    if product.later_prices:
        texts["price"] = _json([product.price, product.later_prices])
    for name, value in product.attributes.items():
        texts[_ATTRIBUTE + name] = value
    return texts


def _product(key: Key, texts: dict[str, str], current: Product | None) -> Product:
    fields: dict[str, Any] = {"shopid": key[0], "itemid": key[1], "attributes": {}}
    for name, text in sorted(texts.items()):
        if name.startswith(_ATTRIBUTE):
            fields["attributes"][name.removeprefix(_ATTRIBUTE)] = text
        else:
            fields[name] = text if name in _IS_TEXT else msgspec.json.decode(text)
    if isinstance(fields.get("price"), list):
        fields["price"], fields["later_prices"] = fields["price"]
    product = msgspec.convert(fields, Product)
    if current and product.added is None and (product.title or product.price is not None):
        return replace(product, added=current.added)  # a later load has described it too
    return product


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
