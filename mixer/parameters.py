"""The parameters of a recommendation request, and how they and a slot's options make one."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from hbase_schema.rows import userid_of_visitor
from mixer.given_items import for_ranking
from mixer.request import Request
from mixer.sources import DEFAULT_STRATEGY, STRATEGIES
from protos.constants import MAX_DEGREE, MAX_GIVEN_ITEMS, MAX_ID_BYTES
from tinyrec.catalog.expressions import MAX_BOOSTS, MAX_CAPS, NO_CRITERIA, Criteria, criteria
from tinyrec.catalog.schema import NO_SCHEMA, Schema
from tinyrec.ids import Item
from tinyrec.people import history as people
from tinyrec.ranking.lists import (
    CART_ITEMS,
    DEEPEST_LIST,
    FOR_YOU,
    LIST_LENGTH,
    PERIODS,
    VISIT_CLICKS,
)
from tinyrec.readers.filter_language import MAX_LENGTH
from tinyrec.rules.active_rules import NO_RULES, ActiveRules
from tinyrec.rules.kinds import SlotOptions
from tinyrec.rules.variants import UNASSIGNED, Person
from tinyrec.serving.arguments import (
    Arguments,
    Choice,
    Flag,
    Number,
    Repeated,
    Text,
    checked_text,
    invalid,
)
from tinyrec.serving.errors import Code, ServiceError

UserTokenCheck = Callable[[str, str], bool]
"""Whether a token is that of a userid."""

_FILTER_BYTES = 4 * MAX_LENGTH

PARAMETERS = (
    _ITEMID := Text("itemid", "The item on the page. `degree` needs this, a userid or both."),
    _SHOPID := Text("shopid", "The item's shop. An itemid needs it, unless the data has no shops."),
    _USERID := Text("userid", "The customer, whose history is used."),
    _VISITORID := Text(
        "visitorid",
        "The tracker's id of the browser. Without a userid, its own history is used. "
        "An experiment splits people by it.",
    ),
    _USER_TOKEN := Text(
        "user_token",
        "The hex HMAC-SHA256 of the userid, keyed by a server key. "
        "A page that names a userid without it is answered as a stranger.",
    ),
    SLOT := Text("slot", "A place on the site, with its own strategy, options and rules."),
    _STRATEGY := Choice("strategy", "How to rank.", tuple(STRATEGIES)),
    _LIMIT := Number("limit", "The most items to list.", LIST_LENGTH, 1, LIST_LENGTH),
    _OFFSET := Number(
        "offset", f'Items to skip, for "show more". A list ends at {DEEPEST_LIST}.', 0, 0, 1 << 31
    ),
    _MIN_DEGREE := Number("min_degree", "The lowest degree that `degree` lists.", 1, 0, MAX_DEGREE),
    _PERIOD := Choice("period", "Over which `bestsellers` counts.", PERIODS),
    _RECENT := Repeated(
        "recent",
        "The visit so far, oldest first, as SHOP:ITEM. In `session`, it takes the place of the "
        "history. A shop's own colon "
        f"or backslash follows a backslash. The last {VISIT_CLICKS} count.",
    ),
    _RECENT_EVENT := Repeated(
        "recent_event",
        "One for each recent, or none: an event that the build has a weight for, "
        "or empty for a click.",
    ),
    _EXCLUDE := Repeated("exclude", "Items never to list, as SHOP:ITEM."),
    _CART := Repeated(
        "cart",
        "The cart, as SHOP:ITEM. Its items and their variants are left out. "
        f"`bought_together` and `for_you` go by the last {CART_ITEMS}.",
    ),
    _REPEATS := Flag("repeats", "Let `for_you` list what the person has just seen or has bought."),
    _FILTER := Text(
        "filter",
        "List only what passes, such as `price < 5 AND category = item.category`.",
        _FILTER_BYTES,
    ),
    _BOOST := Repeated(
        "boost", f"FACTOR:FILTER multiplies the score of what passes. Up to {MAX_BOOSTS}."
    ),
    _CAP := Repeated("cap", f"N:FIELD lists at most N items with one value. Up to {MAX_CAPS}."),
    _FILL := Flag("fill", "Top up a short list with popular items, and then with the newest."),
    _DETAILS := Flag("details", "Add titles, pictures, links, prices, brands and categories."),
    _EXPLAIN := Flag("explain", "Add a reason to each item, and notes on a short list."),
)

SLOT_PARAMETERS = tuple(one for one in PARAMETERS if one not in (SLOT, _STRATEGY, _OFFSET))
"""Those that the slots of a page take."""

RANK_PARAMETERS = (
    _ITEMS := Repeated("items", f"Up to {MAX_GIVEN_ITEMS:,} items, as SHOP:ITEM, in your order."),
    _RANK_STRATEGY := Choice(
        "strategy",
        f"The items of its list go first, and {FOR_YOU} orders the rest.",
        tuple(dict.fromkeys([FOR_YOU, *STRATEGIES])),
    ),
    _RANK_LIMIT := Number("limit", "The most items to give.", MAX_GIVEN_ITEMS, 1, MAX_GIVEN_ITEMS),
    Number("offset", "Items to skip.", 0, 0, 1 << 31),
    *(one for one in PARAMETERS if one not in (_STRATEGY, _LIMIT, _OFFSET, _REPEATS, _CAP, _FILL)),
)
_ITEMS.is_required = True

_ADDED_TO_A_SLOT = frozenset({"filter", "boost", "cap"})
_WITHOUT_SLOT = SlotOptions(strategy=DEFAULT_STRATEGY.name, limit=LIST_LENGTH, details=False)


class RequestContext(NamedTuple):
    """What a request is read against."""

    request_id: str = ""
    rules: ActiveRules = NO_RULES
    is_user_token: UserTokenCheck | None = None
    """It is given for a page, which must prove its userid."""
    schema: Schema = NO_SCHEMA


_NO_CONTEXT = RequestContext()


def parse_request(arguments: Arguments, context: RequestContext = _NO_CONTEXT) -> Request:
    """A request for a list."""
    request = _request(arguments, context, _STRATEGY)
    strategy, slot = request.strategy, request.slot
    # A page cannot choose its visitors, so a slot that fills has a list for a stranger too.
    needs_id = strategy.needs_id and not (slot and request.fill)
    if needs_id and not (request.itemid or request.assignment.shows_nothing):
        if "cart" in strategy.parameters:
            if not (request.cart or slot):  # a cart page may have an empty cart
                raise invalid(f"{strategy.name} needs an itemid or a cart")
        elif "userid" not in strategy.parameters:
            raise invalid(f"{strategy.name} needs an itemid")
        elif not request.userid:
            raise invalid("give itemid, userid or both")
    return request


def parse_ranking(arguments: Arguments, context: RequestContext = _NO_CONTEXT) -> Request:
    """A request to put items in order. A slot's limit and fill do not apply."""
    if _ITEMS.name not in arguments:
        raise invalid("items is missing")
    request = _request(arguments, context, _RANK_STRATEGY)
    return replace(
        request,
        strategy=for_ranking(request.strategy),
        items=list({item.with_shop: item for item in _items(_ITEMS, arguments)}.values()),
        limit=_RANK_LIMIT.of(arguments),
        fill=True,
    )


def _request(arguments: Arguments, context: RequestContext, strategies: Choice) -> Request:
    """It overrides the options of its slot, but not those that an experiment is testing.

    Its filter, boosts and caps add to the slot's.
    """
    request_id, active, is_user_token, schema = context
    userid, visitorid, lacks_user_token = _USERID.of(arguments), _VISITORID.of(arguments), False
    if userid and is_user_token and not is_user_token(userid, _USER_TOKEN.of(arguments)):
        userid, lacks_user_token = "", True
    person = None
    if slot := SLOT.of(arguments):
        served, rules = active.slot(slot)
        if (named := served.slot.strategy) != (_STRATEGY.text_in(arguments) or named):
            raise invalid(f"the slot {slot} has the strategy {named}; leave strategy out")
        # The visitor comes first, since that id is the same before and after a login.
        options, assignment = served.options_for(visitorid or userid)
        if assignment.experiment:
            person = Person(visitorid or userid, is_visitor=bool(visitorid))
            ignored = served.tested - _ADDED_TO_A_SLOT
            arguments = {name: arguments[name] for name in arguments.keys() - ignored}
        if not (strategy := STRATEGIES.get(options.strategy)):
            raise ServiceError(Code.NOT_BUILT, f"this release has no strategy {options.strategy}")
    else:
        rules, options, assignment = active.everywhere, _WITHOUT_SLOT, UNASSIGNED
        strategy = STRATEGIES[strategies.of(arguments)]
    who = people.Person(userid, visitorid and userid_of_visitor(visitorid))
    if not userid and (visitorid or lacks_user_token):
        userid = userid_of_visitor(visitorid)
    return Request(
        strategy,
        request_id,
        itemid=_ITEMID.of(arguments),
        shopid=_SHOPID.of(arguments),
        userid=userid,
        who=who,
        min_degree=_MIN_DEGREE.of(arguments, options.min_degree),
        limit=_LIMIT.of(arguments, options.limit),
        offset=_OFFSET.of(arguments),
        recent=_recent(arguments) if "recent" in arguments or "recent_event" in arguments else (),
        exclude=_items(_EXCLUDE, arguments) if "exclude" in arguments else (),
        cart=_items(_CART, arguments) if "cart" in arguments else (),
        criteria=_criteria(arguments, options, schema, is_user_token is not None),
        repeats="repeats" in strategy.parameters and _REPEATS.of(arguments, options.repeats),
        fill=_FILL.of(arguments, options.fill),
        explain=_EXPLAIN.of(arguments),
        details=_DETAILS.of(arguments, options.details),
        period=_PERIOD.of(arguments, options.period) if "period" in strategy.parameters else "",
        slot=slot,
        rules=rules,
        assignment=assignment,
        person=person,
        is_from_page=is_user_token is not None,
        lacks_user_token=lacks_user_token,
    )


def slot_criteria(slot: SlotOptions, schema: Schema) -> Criteria:
    """A slot's filter, boosts and caps, checked. They may name private fields."""
    return criteria(slot.filter, slot.boost, slot.cap, schema, for_page=False)


def _criteria(arguments: Arguments, slot: SlotOptions, schema: Schema, for_page: bool) -> Criteria:
    found = NO_CRITERIA
    if slot.filter or slot.boost or slot.cap:
        try:
            found = slot_criteria(slot, schema)
        except ServiceError as error:  # its words may name a private field
            cause = "" if for_page else f": {error}"
            raise ServiceError(
                Code.NOT_BUILT, f"the slot no longer fits the catalog{cause}"
            ) from None
    if _ADDED_TO_A_SLOT.isdisjoint(arguments):
        return found
    boosts, caps = (
        tuple(checked_text(text, one.name, _FILTER_BYTES) for text in one.of(arguments) if text)
        for one in (_BOOST, _CAP)
    )
    return found + criteria(_FILTER.of(arguments), boosts, caps, schema, for_page)


def _items(parameter: Repeated, arguments: Arguments) -> tuple[Item, ...]:
    return tuple({Item.parse(one, parameter.name): None for one in parameter.of(arguments) if one})


def _recent(arguments: Arguments) -> tuple[tuple[Item, str], ...]:
    items, events = _RECENT.of(arguments), _RECENT_EVENT.of(arguments)
    if not any(events):
        events = [b""] * len(items)
    if len(events) != len(items):
        raise invalid("give one recent_event for each recent, or none at all")
    given = [(item, event) for item, event in zip(items, events, strict=True) if item]
    return tuple(
        (Item.parse(item, "recent"), checked_text(event, "recent_event", MAX_ID_BYTES))
        for item, event in given[-VISIT_CLICKS:]
    )
