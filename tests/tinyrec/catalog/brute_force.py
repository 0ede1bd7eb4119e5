"""Random catalogs and filters, and what a filter, a boost, a cap and a group mean, the slow way.

A filter is made as its text together with a plain function of two items, so no parser is shared.
"""

import operator
from collections import Counter

DAY = 86_400
MIDNIGHT = 1_741_910_400  # of 2025-03-14
BRANDS = ["Acme", "ACME", "O'Neil", "Bolt", None]
CATEGORIES = ["Home", "Home > Cups", "Home > Pans", "Toys", "Toys > Cars > Big"]
TAGS = ["red", "Sale", "eco"]
WORDS = ["mug", "tent", "lamp", "blue", "steel", "tiny", "boot", "wool", "oak", "glass", "rope"]
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def random_item(rng, name):
    return {
        "shop": name[0],
        "item": name[1],
        "title": " ".join(rng.sample(WORDS, 3)),
        "brand": rng.choice(BRANDS),
        "category": rng.sample(CATEGORIES, rng.choice([0, 1, 1, 2])),
        "tags": rng.sample(TAGS, rng.randint(0, 2)),
        "group": rng.choice([None, None, *(f"g{n}" for n in range(8))]),
        "price": rng.choice([None, 0, 1.1, 3.3, 4.99, 5, 20]),
        "stock": rng.choice([None, 0, 0, -1, 3, 8]),
        "added": MIDNIGHT + rng.randrange(-3 * DAY, 3 * DAY),
        "attributes": {
            "margin": rng.choice([None, 0, 0.25, 0.5]),
            "gift": rng.choice([None, True, False]),
            "colour": rng.choice([None, "red", "Blue"]),
        },
    }


def value(item, field):
    found = item.get(field, item.get("attributes", {}).get(field))
    return found.casefold() if field in ("brand", "colour") and found else found


def is_available(item):
    return item.get("stock") is None or item["stock"] > 0


def _quoted(text):
    return "'" + text.replace("'", "''") + "'"


def _number(rng, depth):
    pick = rng.random()
    if pick < 0.4:
        field = rng.choice(["price", "stock", "margin"])
        return field, lambda one, _: value(one, field)
    if pick < 0.55:
        return "item.price", lambda _, asked: value(asked, "price")
    if pick < 0.85 or not depth:
        number = rng.choice([0, 3, 3.3, 4.99, 5, -1, 0.25])
        return str(number), lambda *_: number
    sign = rng.choice("+-*/")
    (left, first), (right, second) = _number(rng, depth - 1), _number(rng, depth - 1)
    work_out = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}

    def result(*items):
        a, b = first(*items), second(*items)
        return None if None in (a, b) or (sign, b) == ("/", 0) else round(work_out[sign](a, b), 9)

    return f"({left} {sign} {right})", result


def _is_under(categories, wanted):
    return any(one == top or one.startswith(f"{top} >") for one in categories for top in wanted)


def _narrowest(item):
    own = item.get("category", [])
    return [one for one in own if not _is_under(set(own) - {one}, [one])]


def _equality(rng):
    """The left side, the right side, and whether they are equal."""
    kind = rng.choice(["number", "text", "of item", "category", "tags", "flag", "id", "day"])
    if kind == "number":
        (left, first), (right, second) = _number(rng, 2), _number(rng, 1)
        return left, right, lambda *i: first(*i) is not None and first(*i) == second(*i)
    if kind == "text":
        field, text = rng.choice([("brand", rng.choice(BRANDS[:4])), ("colour", "BLUE")])
        return field, _quoted(text), lambda one, _: value(one, field) == text.casefold()
    if kind == "of item":
        field = rng.choice(["brand", "group", "shop", "category", "tags", "gift"])

        def is_same(one, asked):
            if field == "category":
                return _is_under(one.get(field, []), _narrowest(asked))
            if field == "tags":
                return bool(set(one.get(field, [])) & set(asked.get(field, [])))
            return value(one, field) is not None and value(one, field) == value(asked, field)

        return field, f"item.{field}", is_same
    if kind == "category":
        top, of = rng.choice([*CATEGORIES, "Toys > Cars", "Nothing"]), rng.choice([0, 0, 1])
        text = _quoted(rng.choice([top, top.lower()]))
        return "item." * of + kind, text, lambda *i: _is_under(i[of].get(kind, []), [top])
    if kind == "tags":
        tag = rng.choice(TAGS)
        return kind, _quoted(tag.upper()), lambda one, _: tag in one.get(kind, [])
    if kind == "flag":
        flag = rng.random() < 0.5
        return "gift", str(flag), lambda one, _: value(one, "gift") is flag
    if kind == "day":
        return "added", "'2025-03-14'", lambda one, _: 0 <= one.get("added", 0) - MIDNIGHT < DAY
    field, text = rng.choice([("shop", "1"), ("item", "7"), ("group", "g1")])
    return field, _quoted(text), lambda one, _: one.get(field) == text


def _test(rng):
    pick, sign = rng.random(), rng.choice(list(ORDERS))
    if pick < 0.25:
        (left, first), (right, second) = _number(rng, 2), _number(rng, 1)
        return (
            f"{left} {sign} {right}",
            lambda *i: None not in (first(*i), second(*i)) and ORDERS[sign](first(*i), second(*i)),
        )
    if pick < 0.32:
        return (
            f"added {sign} '2025-03-14'",
            lambda one, _: "added" in one and ORDERS[sign](one["added"] // DAY, MIDNIGHT // DAY),
        )
    if pick < 0.42:
        field = rng.choice(["brand", "price", "category", "tags", "gift", "group", "added"])
        return f"{field} IS NULL", lambda one, _: value(one, field) in (None, [])
    if pick < 0.48:
        return (
            "brand IN ('acme', 'Bolt', '')",
            lambda one, _: value(one, "brand") in ("acme", "bolt"),
        )
    if pick < 0.54:
        return (
            "price NOT IN (0, 5, item.price)",
            lambda one, asked: value(one, "price") not in {0, 5, value(asked, "price")} - {None},
        )
    if pick < 0.58:
        tops = ["Toys", "Home > Cups"]
        return "category IN ('Toys', 'Cups')", lambda one, _: _is_under(
            one.get("category", []), tops
        )
    *sides, is_equal = _equality(rng)
    rng.shuffle(sides)
    if rng.random() < 0.6:
        return " = ".join(sides), is_equal
    return " != ".join(sides), lambda *items: not is_equal(*items)


def random_filter(rng, depth=2):
    """Its text, and a function of an item and the requested item."""
    if not depth or rng.random() < 0.5:
        return _test(rng)
    (left, first), (right, second) = random_filter(rng, depth - 1), random_filter(rng, depth - 1)
    return rng.choice(
        [
            (f"({left}) AND ({right})", lambda *i: first(*i) and second(*i)),
            (f"{left} or {right}", lambda *i: first(*i) or second(*i)),
            (f"NOT ({left})", lambda *i: not first(*i)),
        ]
    )


def page(items, lists, *, asked, cart, pins, filters, boosts, caps, limit):
    """`lists` have a source's names and scores, in order. `pins` take the first places."""

    def item(name):
        return items.get(name) or dict(zip(("shop", "item"), name, strict=True))

    def product(name):
        return name[0], item(name).get("group") or name[1]

    def counted(name, field):
        own = value(item(name), field)
        return own if isinstance(own, list) else [] if own is None else [own]

    def may_list(name):
        is_variant = product(name) == product(asked) and (name != asked or item(name).get("group"))
        return (
            is_available(item(name))
            and all(passes(item(name), item(asked)) for passes in filters)
            and product(name) not in map(product, [*cart, *listed])
            and not is_variant
        )

    def boosted(entry):
        factor = 1
        for own, passes in boosts:
            factor *= own if passes(item(entry[0]), item(asked)) else 1
        return -factor * entry[1]

    listed = []
    for name in pins:
        listed += [name] * (may_list(name) and name != asked)
    for entries in lists:
        for name, _ in sorted(entries, key=boosted):
            has_room = all(
                Counter(v for one in listed for v in counted(one, field))[own] < most
                for most, field in caps
                for own in counted(name, field)
            )
            listed += [name] * (has_room and may_list(name))
    return listed[:limit]
