"""What some files say of the catalog: one update for each item, however many rows it has."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from tinyrec.catalog import attributes
from tinyrec.catalog.prices import PRICE_FIELDS, with_sale
from tinyrec.catalog.products import (
    BLANK,
    EVERY_SHOP,
    STOCK_FIELDS,
    VARIANT_FIELDS,
    Key,
    Product,
    Update,
    of_variants,
)
from tinyrec.catalog.schema import AttributeKind, Schema, attribute_name
from tinyrec.catalog.stored_catalog import MAX_ROWS
from tinyrec.readers import advice
from tinyrec.readers import products as reader
from tinyrec.readers.errors import BadValueError, InputError
from tinyrec.readers.inputs import GivenFiles, InputFiles
from tinyrec.readers.items import NamedShops
from tinyrec.readers.layouts import FileKind, Layout, ends_within_line
from tinyrec.readers.roles import ColumnRole
from tinyrec.readers.shapes.json_keys import JsonRecords

AskedAttributes = Mapping[str, AttributeKind | None]
"""By the name of a column. With no kind, the values decide."""

_EVERYWHERE = {"shop": "no shop column, so this holds in every shop"}
OF_PRODUCTS = FileKind(
    "item",
    "Reading the items",
    (*reader.ROLES, *reader.ROLES_OF_EXPORTS),
    _EVERYWHERE,
    asks_about=("available",),
    may_be_orders=True,
    needs_every_key=True,  # a feed's first sale price may come late
)
OF_PLACEMENTS = FileKind("item", "Reading the items", (*reader.PLACEMENT_ROLES, reader.SKU))

_EMPTY: Update = {name: getattr(BLANK, name) for name in Product.__struct_fields__}
_LAST_KEPT = 10
_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


class ProductFiles(Mapping[Key, Update]):
    """Making one reads the files. The updates are held packed, since there may be a million."""

    def __init__(
        self,
        files: GivenFiles,
        kind: FileKind = OF_PRODUCTS,
        asked: AskedAttributes | None = None,
        are_whole: bool = False,
    ) -> None:
        """Unless the files `are_whole`, a JSON record keeps the fields that it has no key for."""
        self.shops = NamedShops()
        self.skipped: set[Key] = set()
        """The items of bad records."""
        self.currencies: set[str] = set()
        self.last: list[Key] = []
        """The items of the last few rows."""
        self.also: Update = {}
        """It is added to each item's update."""
        self._asked = {attribute_name(name): one for name, one in (asked or {}).items()}
        self._guesses = {name: attributes.KindGuess() for name in self._asked}
        self._are_whole = are_whole
        self._packed: dict[Key, bytes] = {}
        self._variants: dict[Key, list[bytes]] = defaultdict(list)
        self._groups: set[Key] = set()
        extra = [ColumnRole(reader.ATTRIBUTE + name, (name,)) for name in self._asked]
        inputs = InputFiles(files, replace(kind, roles=(*kind.roles, *extra)))
        if files.on_columns:  # before the check, whose cure is to choose other columns
            files.on_columns(inputs)
        self._check_columns(inputs.layouts, extra)
        for batch, piece, layout, _ in inputs.usable_rows():
            self._add(reader.read_products(batch, piece, layout), layout)
        self._sum_up_variants()
        self._sum_up_groups()
        self.report = inputs.report
        self.has_prices = any("price" in layout.roles for layout in inputs.layouts.values())
        self.has_shop_export = any(map(_is_shop_export, inputs.layouts.values()))
        self.ends_within_line = any(map(ends_within_line, inputs.layouts.values()))
        self._numbers = next(iter(inputs.layouts.values())).cells.amounts
        self._kinds: dict[str, AttributeKind] = {}

    def __len__(self) -> int:
        return len(self._packed)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._packed)

    def __contains__(self, key: object) -> bool:
        return key in self._packed

    def __getitem__(self, key: Key) -> Update:
        update: Update = _unpack(self._packed[key])
        for name in update.keys() & {"category", "tags", "skus"}:
            update[name] = tuple(update[name])
        if "later_prices" in update:
            update["later_prices"] = tuple(map(tuple, update["later_prices"] or ()))
        for name, text in update.get("attributes", {}).items():
            try:
                update["attributes"][name] = attributes.stored(
                    text, self._kinds[name], self._numbers
                )
            except BadValueError as error:
                raise InputError(
                    f"the {name} of item {key[1]}, {text[:60]!r}, {error}. Nothing has changed. "
                    + advice.KEEP_AS_TEXT(name=name)
                ) from None
        return update if "alias_of" in update else update | self.also

    def hold_in_every_shop(self) -> None:
        self._packed = {(EVERY_SHOP, itemid): one for (_, itemid), one in self._packed.items()}
        self.skipped = {(EVERY_SHOP, itemid) for _, itemid in self.skipped}
        self.last = [(EVERY_SHOP, itemid) for _, itemid in self.last]

    def settle_attributes(self, schema: Schema) -> Schema:
        """Call it before the updates are used. An attribute keeps its kind unless given another."""
        known = dict(schema.attributes)
        for name, kind in self._asked.items():
            self._kinds[name] = kind or known.get(name) or self._guesses[name].kind
        return schema.with_attributes(self._kinds)

    def _check_columns(self, layouts: Mapping[str, Layout], extra: list[ColumnRole]) -> None:
        for role in extra if layouts else ():
            if not any(role.name in layout.roles for layout in layouts.values()):
                raise InputError(
                    f"{advice.ATTRIBUTE_IS_MISSING(name=repr(role.usual_names[0]))} no file has "
                    "such a column that plays no other role"
                )
        for path, layout in layouts.items():
            if layout.roles <= {"shop", "item", "sku"} and not layout.export_tells_stock:
                raise InputError(
                    f"{path}: has no title, price, stock or other field. {advice.MAP_FIELDS()}"
                )

    def _add(self, rows: reader.ProductRows, layout: Layout) -> None:
        columns = rows.columns
        keys: list[Key] = list(zip(columns.pop("shop"), columns.pop("item"), strict=True))
        self.shops.add({shopid for shopid, _ in keys}, layout)
        self.skipped.update(rows.skipped)
        self.currencies |= rows.currencies
        self.last = [*self.last, *keys[-_LAST_KEPT:]][-_LAST_KEPT:]
        if "price" in columns and (self._are_whole or layout.mapping.export_title):
            columns.setdefault("old_price", [None] * len(keys))  # a sale may have ended
        for name, guess in self._guesses.items():
            guess.see(columns.get(reader.ATTRIBUTE + name, ()), layout.cells.amounts)
        keeps_blanks = isinstance(layout.shape, JsonRecords) and not self._are_whole
        by_variant = bool(layout.mapping.export.variant_id)
        for key, values in zip(keys, zip(*columns.values(), strict=True), strict=True):
            update = self._update(dict(zip(columns, values, strict=True)), keeps_blanks)
            if by_variant:
                own = {name: update.pop(name) for name in _OF_A_VARIANT if name in update}
                self._variants[key].append(_pack(own))
            if group := update.get("group"):
                self._groups.add((key[0], group))
            if key in self._packed:
                update = _merged(_unpack(self._packed[key]), update)
            self._packed[key] = _pack(update)
        if len(self._packed) > MAX_ROWS:
            raise InputError(f"a catalog may have {MAX_ROWS:,} items, and the files have more")

    def _update(self, row: dict[str, Any], keeps_blanks: bool) -> Update:
        if self._asked:
            names = [name for name in self._asked if reader.ATTRIBUTE + name in row]
            texts = {name: row.pop(reader.ATTRIBUTE + name) or "" for name in names}
            row["attributes"] = {n: text for n, text in texts.items() if text or not keeps_blanks}
        if row.pop("stock_unknown", False):
            row = {name: value for name, value in row.items() if name not in STOCK_FIELDS}
        if row.pop("unpublished", False) and "stock" in row:
            row["stock"] = None  # or the next count would put it on sale
        sets_price = "price" in row and not (keeps_blanks and row["price"] is None)
        if "sale_price" in row and sets_price:  # otherwise the catalog has the regular price
            row = with_sale(row, row["price"])
        elif "sale_start" in row and row["sale_price"] is None:
            row = {n: value for n, value in row.items() if n not in ("sale_start", "sale_end")}
        update = {}
        for name, value in row.items():
            if value is not None and value not in ("", []):
                update[name] = value
            elif name == "old_price" and row.get("price") is not None:
                update[name] = None
            elif not (keeps_blanks or name in ("added", "sku")):
                update[name] = _EMPTY.get(name)
        return update

    def _sum_up_variants(self) -> None:
        """A product is on sale if any variant is, at the lowest price. A SKU becomes an alias."""
        for key, packed in self._variants.items():
            by_sku: dict[object, Update] = {}
            for number, row in enumerate(map(_unpack, packed)):
                name = row.pop("sku", "") or number
                by_sku[name] = _in_two_places(by_sku[name], row) if name in by_sku else row
            variants = {name: Product(*key, **row) for name, row in by_sku.items()}
            given = {name for row in by_sku.values() for name in row}
            summary = of_variants(variants.values(), has_unnamed=False)
            update = _unpack(self._packed[key]) | {n: summary.get(n) for n in given}
            skus = [n for n in by_sku if isinstance(n, str) and (key[0], n) not in self._packed]
            for sku in skus:
                self._packed[key[0], sku] = _pack(by_sku[sku] | {"alias_of": key[1]})
            others = (one for name, one in variants.items() if name not in skus)
            has_unnamed = any(one.is_available for one in others)
            if skus:
                update["skus"] = skus + [""] * (has_unnamed and bool(given & STOCK_FIELDS))
            self._packed[key] = _pack(update)
        self._variants.clear()

    def _sum_up_groups(self) -> None:
        """A parent joins its variants' group. One with no price of its own only stands for them."""
        parents: dict[Key, Update] = {
            key: _unpack(self._packed[key]) for key in self._groups & self._packed.keys()
        }
        members = defaultdict[Key, dict[str, Update]](dict)
        for (shopid, itemid), packed in self._packed.items() if parents else ():
            update = _unpack(packed)
            if (group := (shopid, update.get("group"))) in parents and group[1] != itemid:
                members[group][itemid] = update
        for key, parent in parents.items():
            parent["group"] = parent.get("group") or key[1]
            variants = [
                Product(*key, **{name: one[name] for name in one.keys() & VARIANT_FIELDS})
                for one in members[key].values()
            ]
            summary = of_variants(variants, has_unnamed=False)
            if parent.get("price") is None and "price" in summary:
                is_off = parent.get("available") is False and summary["available"]
                for itemid, one in members[key].items():
                    self._packed[key[0], itemid] = _pack(one | {"dropped": is_off})
                if is_off or parent.keys().isdisjoint(STOCK_FIELDS):
                    summary = {name: summary[name] for name in PRICE_FIELDS}
                elif parent.get("stock") is not None:  # it keeps the stock for all of them
                    del summary["stock"]
                parent |= summary | {"skus": list(members[key])}
            self._packed[key] = _pack(parent)


_OF_A_VARIANT = ("sku", *sorted(VARIANT_FIELDS))


def _is_shop_export(layout: Layout) -> bool:
    """Whether it is a platform's list of the products on sale, and not that of one seller."""
    return "link" in layout.mapping.export.columns and "shop" not in layout.roles


def _merged(first: Update, later: Update) -> Update:
    """Of two rows of one item: the first text, every category, the lowest price, the most stock."""
    merged = later | {name: value for name, value in first.items() if value not in ("", [], None)}
    merged = first | merged
    for name in first.keys() & later.keys():
        old, new = first[name], later[name]
        if name in ("category", "tags"):
            merged[name] = sorted({*old, *new})[: reader.MAX_VALUES]
        elif name == "attributes":
            merged[name] = old | new | {one: text for one, text in old.items() if text}
        elif old is None or new is None:
            continue
        elif name in ("stock", "available"):
            merged[name] = max(old, new)
        elif name == "price" and new and (new < old or not old):
            merged["price"] = new
    is_later_cheaper = merged.get("price") != first.get("price")
    if "old_price" in later and is_later_cheaper:
        merged["old_price"] = later["old_price"]
    if "later_prices" in merged:
        merged["later_prices"] = (later if is_later_cheaper else first).get("later_prices", ())
    return merged


def _in_two_places(first: Update, later: Update) -> Update:
    """A variant's rows, as for two warehouses."""
    counts = [row["stock"] for row in (first, later) if row.get("stock") is not None]
    return _merged(first, later) | ({"stock": sum(counts)} if counts else {})
