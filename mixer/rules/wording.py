"""A rule in words."""

from mixer.items import Item
from mixer.rules.kinds import Cap, Category, DropClicked, Hide, HideShop, Pin, Rule
from mixer.rules.rulebook import HiddenList


def in_words(rule: Rule) -> str:
    return _what(rule) + _where(rule.slot)


def list_in_words(hidden: HiddenList) -> str:
    return f"hide the list {hidden.name}, of {hidden.items:,}{_where(hidden.slot)}"


def _where(slot: str) -> str:
    return f", in the slot {slot}" if slot else ""


def _what(rule: Rule) -> str:
    match rule:
        case Hide():
            bare = f":{rule.itemid}" if ":" in rule.itemid else rule.itemid  # as `unhide` takes it
            item = Item(rule.shopid, rule.itemid) if rule.shopid else f"{bare} in every shop"
            return f"hide {item}" + (f", by the list {rule.list}" if rule.list else "")
        case HideShop():
            return f"hide all of shop {rule.shopid}"
        case Pin():
            beside = (
                f" beside {Item(rule.beside.shopid, rule.beside.itemid)}" if rule.beside else ""
            )
            return f"pin {Item(rule.shopid, rule.itemid)} at position {rule.position}{beside}"
        case Category():
            return f"keep to the category {rule.category or 'of the requested item'}"
        case Cap():
            return f"list at most {rule.per_shop} of each shop"
        case DropClicked():
            return "drop what the user has clicked"
