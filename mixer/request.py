"""A recommendation request, checked, with the options of its slot and the rules that hold."""

from dataclasses import dataclass

from mixer.items import Item
from mixer.options import NO_OPTIONS, Options
from mixer.rules.in_force import NO_RULES, InForce, Ruleset
from protos.limits import MAX_DEGREE, MAX_ID_BYTES
from ranking.lists import DEGREE, LIST_LENGTH
from serving.arguments import Arguments, invalid, number_argument, text_argument
from serving.errors import Code, ServiceError


@dataclass(frozen=True, slots=True)
class Request:
    """An id that was not given is empty."""

    itemid: str
    shopid: str
    userid: str
    min_degree: int
    limit: int
    options: Options = NO_OPTIONS
    slot: str = ""
    rules: Ruleset = NO_RULES.everywhere

    @classmethod
    def parse(cls, arguments: Arguments, in_force: InForce | None = NO_RULES) -> "Request":
        """`in_force` is nothing while the rules are not known."""
        rules, slot = (in_force or NO_RULES).everywhere, ""
        if "slot" in arguments and (slot := text_argument(arguments, "slot", MAX_ID_BYTES)):
            arguments, rules = _in_slot(arguments, slot, in_force)
        request = cls(
            text_argument(arguments, "itemid", MAX_ID_BYTES),
            text_argument(arguments, "shopid", MAX_ID_BYTES),
            text_argument(arguments, "userid", MAX_ID_BYTES) or _visitorid(arguments),
            number_argument(arguments, "min_degree", default=1, least=0, most=MAX_DEGREE),
            number_argument(arguments, "limit", default=LIST_LENGTH, least=1, most=LIST_LENGTH),
            Options.parse(arguments),
            slot,
            rules,
        )
        # A page cannot choose its visitors, so a slot that fills has a list for a stranger too.
        needs_id = request.options.strategy == DEGREE and not (slot and request.options.fill)
        if needs_id and not (request.itemid or request.userid):
            raise invalid("give itemid, userid or both")
        return request

    @property
    def item(self) -> Item:
        return Item(self.shopid, self.itemid).with_shop

    @property
    def looked_at(self) -> set[Item]:
        return {self.item, *(item.with_shop for item, _ in self.options.recent)}


def _visitorid(arguments: Arguments) -> str:
    """A log exported from the tracker knows those who never signed in by this."""
    return text_argument(arguments, "visitorid", MAX_ID_BYTES) if "visitorid" in arguments else ""


def _in_slot(
    arguments: Arguments, slot: str, in_force: InForce | None
) -> tuple[Arguments, Ruleset]:
    if in_force is None:
        raise ServiceError(Code.UNAVAILABLE, "the slots are in the database, which cannot be read")
    of_slot, rules = in_force.slot(slot)
    given = {name: values for name, values in arguments.items() if any(values)}
    if given.get("strategy", own := of_slot["strategy"]) != own:
        raise invalid(f"the slot {slot} has the strategy {own[0].decode()}; leave strategy out")
    return {**of_slot, **given}, rules
