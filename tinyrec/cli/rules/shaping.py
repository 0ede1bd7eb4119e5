"""The commands of `tinyrec rules` that pin items, and that narrow a list."""

from typing import TYPE_CHECKING

import click

from ranking.lists import LIST_LENGTH
from tinyrec.cli.output import note
from tinyrec.cli.rules import changing
from tinyrec.cli.rules.changing import ITEM, add_rules, remove_rules, rule_options
from tinyrec.cli.values import TEXT

if TYPE_CHECKING:
    from mixer.items import Item
    from mixer.rules.kinds import Pin

_PLACE = click.IntRange(1, LIST_LENGTH)
_item_argument = click.argument("item", type=ITEM, metavar="SHOP:ITEM")
_beside_option = click.option("--beside", type=ITEM, help="Only in requests for this item.")
_off_option = click.option("--off", is_flag=True, help="Remove the rule.")


@click.command()
@_item_argument
@click.option("--position", type=_PLACE, default=1, show_default=True, metavar="N")
@_beside_option
@rule_options
def pin(
    item: "Item", position: int, beside: "Item | None", slot: str, database_url: str, as_json: bool
) -> None:
    """Put an item at a position in every list, unless it is hidden or excluded."""
    from mixer.rules.listing import still_hiding

    rulebook = add_rules([_pin(item, position, beside, slot)], database_url, as_json)
    if not item.shopid or (beside and not beside.shopid):
        note("With no SHOP, that is shop 0, which is right only for data without shops.")
    for line in changing.in_lines("This comes first: ", still_hiding(rulebook, [item.with_shop])):
        note(line)


@click.command()
@_item_argument
@_beside_option
@rule_options
def unpin(item: "Item", beside: "Item | None", slot: str, database_url: str, as_json: bool) -> None:
    """Remove a pin. Give the --beside and --slot that it was made with."""
    from mixer.rules.kinds import Pin

    rulebook = remove_rules([_pin(item, 1, beside, slot)], database_url, as_json)
    pins = [rule for rule in rulebook.rules if isinstance(rule, Pin) and rule.itemid == item.itemid]
    for line in changing.in_lines("Still in force: ", pins):
        note(line)


@click.command()
@click.argument("name", type=TEXT, required=False)
@click.option("--same", is_flag=True, help="The category of the item that a request is about.")
@_off_option
@rule_options
def category(
    name: str | None, same: bool, off: bool, slot: str, database_url: str, as_json: bool
) -> None:
    """Keep to a category of `tinyrec sales catalog`, with those below it."""
    from mixer.rules.kinds import Category

    if not off and bool(name) == same:
        raise click.UsageError("Give a category's NAME, --same or --off")
    (remove_rules if off else add_rules)([Category(name or "", slot=slot)], database_url, as_json)


@click.command()
@click.argument("per_shop", type=_PLACE, required=False, metavar="[N]")
@_off_option
@rule_options
def cap(per_shop: int | None, off: bool, slot: str, database_url: str, as_json: bool) -> None:
    """List at most N items of any one shop. In data without shops, that is N in all."""
    from mixer.rules.kinds import Cap

    if not (per_shop or off):
        raise click.UsageError("Give N or --off")
    (remove_rules if off else add_rules)([Cap(per_shop or 1, slot=slot)], database_url, as_json)


@click.command()
@_off_option
@rule_options
def drop_clicked(off: bool, slot: str, database_url: str, as_json: bool) -> None:
    """Leave out what the user has already clicked.

    That is the requested item, those of `recent`, and those that the last build keeps for the
    user: the 20 most clicked and the 15 latest.
    """
    from mixer.rules.kinds import DropClicked

    (remove_rules if off else add_rules)([DropClicked(slot=slot)], database_url, as_json)


def _pin(item: "Item", position: int, beside: "Item | None", slot: str) -> "Pin":
    from mixer.rules.kinds import Beside, Pin

    near = Beside(beside.itemid, beside.with_shop.shopid) if beside else None
    return Pin(item.itemid, item.with_shop.shopid, position, near, slot=slot)
