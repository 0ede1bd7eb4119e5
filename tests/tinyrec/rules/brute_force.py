"""What the rules do to a list, and the best sellers, the slow and obvious way."""

from collections import Counter

from tests.tinyrec.rules.shop import DEGREES, SALES
from tests.tinyrec.sales.shops import NOON

DEEPEST = 250


def best_sellers(shop, period, is_wanted):
    shops = [shop] if shop else {sale.shop for sale in SALES.sales}
    sold = {(s, i): n for s in shops for i, n in SALES.sold(NOON, period, s).items() if n > 0}
    best = sorted(sold, key=lambda name: (-sold[name], *(part.encode() for part in name)))
    return [name for name in best if is_wanted(name)][:DEEPEST]


def stored_clicks(user):
    return {(click.shop, click.item) for click in DEGREES.clicks.get(user, [])}


class Rules:
    def __init__(self, rules, slot, item, user, recent):
        self.rules = [rule for rule in rules if rule.get("slot", "") in ("", slot)]
        self.item = item
        self.banned = {item} if slot else set()
        if self.of("drop_clicked"):
            self.banned |= {item, *recent, *stored_clicks(user)}

    def of(self, kind):
        return [rule for rule in self.rules if rule["kind"] == kind]

    def allows(self, name):
        return not (
            name in self.banned
            or any(rule["shopid"] == name[0] for rule in self.of("hide_shop"))
            or any((r["shopid"] or name[0], r["itemid"]) == name for r in self.of("hide"))
        )

    def in_category(self, name):
        above = SALES.categories_of(name[1])
        own = SALES.categories_of(self.item[1])
        narrowest = own - {parent for child in own for parent in SALES.parents.get(child, ())}
        return all(
            rule["category"] in above if rule["category"] else not narrowest or narrowest & above
            for rule in self.of("category")
        )

    def apply(self, candidates, exclude, limit):
        """`candidates` are pairs of a source and an item, in order. So is the result."""
        pins = {}
        for pin in sorted(self.of("pin"), key=lambda p: (not p.get("slot"), not p["beside"])):
            name, beside, position = (pin["shopid"], pin["itemid"]), pin["beside"], pin["position"]
            if beside and (beside["shopid"], beside["itemid"]) != self.item:
                continue
            while position in pins:
                position += 1
            if self.allows(name) and name not in {self.item, *exclude, *pins.values()}:
                pins |= {position: name} if position <= limit else {}
        cap = min((rule["per_shop"] for rule in self.of("cap")), default=limit + 50)
        taken, listed = list(pins.values()), []
        for source, name in candidates:
            is_wanted = self.allows(name) and self.in_category(name) and name not in exclude
            if is_wanted and name not in taken and Counter(s for s, _ in taken)[name[0]] < cap:
                taken.append(name)
                listed.append((source, name))
        for position in sorted(pins):
            listed.insert(position - 1, ("pinned", pins[position]))
        return listed[:limit]
