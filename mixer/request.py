"""A recommendation request, checked, with the options of its slot and the rules that hold."""

from dataclasses import dataclass

from mixer.items import Item
from mixer.options import NO_OPTIONS, Options
from mixer.rules.in_force import NO_RULES, InForce, Ruleset
from mixer.rules.served import Assignment
from protos.limits import MAX_DEGREE, MAX_ID_BYTES
from ranking.lists import DEGREE, LIST_LENGTH
from serving.arguments import Arguments, invalid, number_argument, text_argument
from serving.errors import Code, ServiceError

_UNASSIGNED = Assignment()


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
    assignment: Assignment = _UNASSIGNED

    @classmethod
    def parse(cls, arguments: Arguments, in_force: InForce | None = NO_RULES) -> "Request":
        """`in_force` is nothing while the rules are not known."""
        rules, slot, assignment = (in_force or NO_RULES).everywhere, "", _UNASSIGNED
        userid, visitorid = text_argument(arguments, "userid", MAX_ID_BYTES), _visitorid(arguments)
        if "slot" in arguments and (slot := text_argument(arguments, "slot", MAX_ID_BYTES)):
            if in_force is None:
                message = "the slots are in the database, which cannot be read"
                raise ServiceError(Code.UNAVAILABLE, message)
            served, rules = in_force.slot(slot)
            # The visitor comes first, since that id is the same before and after a login.
            arguments, assignment = served.arguments_for(arguments, visitorid or userid)
        request = cls(
            text_argument(arguments, "itemid", MAX_ID_BYTES),
            text_argument(arguments, "shopid", MAX_ID_BYTES),
            userid or visitorid,
            number_argument(arguments, "min_degree", default=1, least=0, most=MAX_DEGREE),
            number_argument(arguments, "limit", default=LIST_LENGTH, least=1, most=LIST_LENGTH),
            Options.parse(arguments),
            slot,
            rules,
            assignment,
        )
        # A page cannot choose its visitors, so a slot that fills has a list for a stranger too.
        needs_id = request.options.strategy == DEGREE and not (slot and request.options.fill)
        if needs_id and not (request.itemid or request.userid or assignment.shows_nothing):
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
