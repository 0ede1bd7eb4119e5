"""A recommendation request, checked, with the options of its slot and the rules that hold."""

from collections.abc import Callable

from msgspec import Struct

from mixer.options import NO_OPTIONS, Options
from protos.constants import MAX_DEGREE, MAX_ID_BYTES
from tinyrec.ids import Item, userid_of_visitor
from tinyrec.ranking.lists import DEGREE, LIST_LENGTH
from tinyrec.rules.active_rules import NO_RULES, ActiveRules, Ruleset
from tinyrec.rules.variants import Assignment, Person
from tinyrec.serving.arguments import Arguments, invalid, number_argument, text_argument

STRANGER = userid_of_visitor("")
"""A user id that no build has."""

UserTokenCheck = Callable[[str, str], bool]
"""Whether a token is that of a userid."""

_UNASSIGNED = Assignment()


class Request(Struct, frozen=True):
    """An id that was not given is empty."""

    itemid: str
    shopid: str
    userid: str
    """Whose stored clicks are used, by the id that a build has for them."""
    min_degree: int
    limit: int
    options: Options = NO_OPTIONS
    slot: str = ""
    rules: Ruleset = NO_RULES.everywhere
    assignment: Assignment = _UNASSIGNED
    person: Person | None = None
    """Who was put in the variant."""
    is_from_page: bool = False
    lacks_user_token: bool = False

    @classmethod
    def parse(
        cls,
        arguments: Arguments,
        in_force: ActiveRules = NO_RULES,
        is_user_token: UserTokenCheck | None = None,
    ) -> "Request":
        """`is_user_token` is given for a page, which must prove its userid."""
        rules, slot, assignment = in_force.everywhere, "", _UNASSIGNED
        userid, visitorid = text_argument(arguments, "userid", MAX_ID_BYTES), _visitorid(arguments)
        person, lacks_user_token = None, False
        if userid and is_user_token and not is_user_token(userid, _user_token(arguments)):
            userid, lacks_user_token = "", True
        if "slot" in arguments and (slot := text_argument(arguments, "slot", MAX_ID_BYTES)):
            served, rules = in_force.slot(slot)
            # The visitor comes first, since that id is the same before and after a login.
            person = Person(visitorid or userid, is_visitor=bool(visitorid))
            arguments, assignment = served.arguments_for(arguments, person.id)
        if not userid and (visitorid or lacks_user_token):
            userid = userid_of_visitor(visitorid)
        request = cls(
            text_argument(arguments, "itemid", MAX_ID_BYTES),
            text_argument(arguments, "shopid", MAX_ID_BYTES),
            userid,
            number_argument(arguments, "min_degree", default=1, least=0, most=MAX_DEGREE),
            number_argument(arguments, "limit", default=LIST_LENGTH, least=1, most=LIST_LENGTH),
            Options.parse(arguments),
            slot,
            rules,
            assignment,
            person,
            is_user_token is not None,
            lacks_user_token,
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
    return text_argument(arguments, "visitorid", MAX_ID_BYTES) if "visitorid" in arguments else ""


def _user_token(arguments: Arguments) -> str:
    return text_argument(arguments, "user_token", MAX_ID_BYTES)
