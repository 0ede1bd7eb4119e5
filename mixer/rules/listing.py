"""The rules as they are shown: the newest first, and a hidden list as one entry."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from mixer.items import Item
from mixer.rules.kinds import Hide, HideShop, Rule
from mixer.rules.rulebook import HiddenList, Rulebook


class Listing(Struct, frozen=True):
    rules: list[Rule]
    total: int
    lists: list[HiddenList]


def listing(
    rulebook: Rulebook, about: str = "", offset: int = 0, limit: int | None = None
) -> Listing:
    """With `about`, only the rules that name this id, and those of the lists too."""
    if about:
        rules = [rule for rule in rulebook.rules if about in _ids(rule)]
    else:
        rules = [rule for rule in rulebook.rules if not (isinstance(rule, Hide) and rule.list)]
    return Listing(rules[::-1][offset:][:limit], len(rules), rulebook.lists)


def _ids(rule: Rule) -> tuple[str, ...]:
    shopid, itemid = getattr(rule, "shopid", ""), getattr(rule, "itemid", "")
    return shopid, itemid, f"{shopid}:{itemid}"


def still_hiding(rulebook: Rulebook, items: Iterable[Item]) -> list[Rule]:
    """The rules, of any slot, that hide one of these items."""
    shops_of: dict[str, set[str]] = defaultdict(set)
    for item in items:
        shops_of[item.itemid].add(item.shopid)
    shops = set[str]().union(*shops_of.values())

    def hides_one(rule: Rule) -> bool:
        if isinstance(rule, Hide) and rule.itemid in shops_of:
            return not rule.shopid or not shops_of[rule.itemid].isdisjoint([rule.shopid, ""])
        return isinstance(rule, HideShop) and rule.shopid in shops

    return list(filter(hides_one, rulebook.rules))
