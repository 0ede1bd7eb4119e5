"""What a rule or a slot must be like to be stored."""

import re
from collections.abc import Callable

from mixer.rules.kinds import Category, Hide, HideShop, Pin, Rule
from protos.limits import MAX_ID_BYTES
from serving.arguments import invalid

IsCategory = Callable[[str], bool]
"""True of an empty name too. It raises ServiceError if there is no catalog."""

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def check_name(name: str, of: str) -> None:
    if not _NAME.fullmatch(name):
        article = "an" if of[0] in "aeiou" else "a"
        raise invalid(
            f"{name[:80]!r} cannot name {article} {of}: use up to 64 letters, digits, "
            "'.', '-' and '_', and start with a letter or a digit"
        )


def check_rule(rule: Rule, is_category: IsCategory) -> None:
    match rule:
        case Hide():
            _check_ids(itemid=rule.itemid, shopid=rule.shopid or None)
            if rule.list:
                check_name(rule.list, "list")
        case HideShop():
            _check_ids(shopid=rule.shopid)
        case Pin():
            for item in filter(None, [rule, rule.beside]):
                _check_ids(itemid=item.itemid, shopid=item.shopid)
        case Category() if not is_category(rule.category):
            raise invalid(f"the catalog has no category {rule.category[:200]!r}")


def _check_ids(**ids: str | None) -> None:
    for name, value in ids.items():
        if value is not None and (not 0 < len(value.encode()) <= MAX_ID_BYTES or "\0" in value):
            raise invalid(f"{name} must be 1 to {MAX_ID_BYTES} bytes long, with no NUL")
