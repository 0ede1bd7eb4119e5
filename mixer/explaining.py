"""`explain=true`, in words: why each item is listed, and why there are no more."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from mixer.choosing import Cause, Chosen
from mixer.offers import PINNED, SHOP_POPULAR, Because, Offer
from mixer.queries import own_sources
from mixer.request import STRANGER, Request
from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import Reason
from tinyrec.ids import Item
from tinyrec.ranking.lists import BESTSELLERS, DEEPEST_LIST, LIST_LENGTH, POPULAR, SESSION

_IN_SESSION = {
    Reason.IN_VISIT: "It is in this visit, and people go back to what they have seen.",
    Reason.CLICKED_AFTER: "People click it soon after {}, which is in this visit.",
    Reason.CLICKED_BEFORE: "People click it shortly before {}, which is in this visit.",
    Reason.ONE_STEP_ON: "People click it near {}, and that near an item of this visit.",
}
_PERIODS = {"day": "24 hours", "week": "7 days", "month": "30 days"}
_LEFT_OUT = {
    Cause.MIN_DEGREE: "min_degree={min_degree} left out {items}.",
    Cause.EXCLUDE: "exclude left out {items}.",
    Cause.REQUESTED: "A slot never lists the requested item.",
    Cause.HIDDEN: "The rules hide {items}.",
    Cause.CLICKED: "A rule dropped {items} that the user has clicked.",
    Cause.CATEGORY: "A rule left out {items} of other categories.",
    Cause.CAP: "The cap of {cap} for each shop left out {items}.",
}


def explained(
    request: Request, lists: Mapping[str, ColumnResult], chosen: Chosen, degraded: list[str]
) -> tuple[list[Offer], list[str]]:
    """The offers with their reasons, and notes if the strategy alone did not fill the list."""
    offers = with_reasons(request, lists, chosen.offers)
    notes = [f"{name} failed, so its list is missing." for name in degraded]
    if request.lacks_user_token:
        notes.append("The userid is not used, since it has no valid user_token.")
    own = own_sources(request)
    filled = sum(offer.source not in (*own, PINNED) for offer in offers)
    if len(offers) - filled < request.limit:
        notes += [_about(source, lists[source], request) for source in own if source in lists]
        notes += _left_out(request, chosen)
        notes += _about_fill(request, lists, filled, len(offers))
    return offers, notes


def with_reasons(
    request: Request, lists: Mapping[str, ColumnResult], offers: Iterable[Offer]
) -> list[Offer]:
    reasons = {
        (source, shopid, itemid): reason
        for source, result in lists.items()
        for shopid, itemid, reason in zip(
            result.items.shopids, result.items.itemids, result.items.reasons, strict=False
        )
    }
    return [
        _with_reason(offer, reasons.get((offer.source, offer.shopid, offer.itemid)), request)
        for offer in offers
    ]


def _with_reason(offer: Offer, reason: Reason | None, request: Request) -> Offer:
    origin = Item(reason.shopid, reason.itemid) if reason and reason.itemid else None
    visitors = _count(offer.degree or offer.score or 0, "visitor")
    if offer.source == SESSION and reason:
        words = _IN_SESSION[reason.kind].format(origin)
    elif offer.source == "item":
        origin = request.item
        words = f"{visitors} clicked both it and {origin}."
    elif offer.source == "user":
        other = origin or "another item"  # an earlier release of recall_user does not say
        words = f"{visitors} clicked both it and {other}, which this user has clicked."
    elif offer.source == PINNED:
        words = "A rule pins it here."
    elif offer.source == BESTSELLERS:
        period = _PERIODS[request.options.period]
        units = "" if request.is_from_page else f", with {_count(offer.score or 0, 'unit')}"
        words = f"It is a best seller{units} in the last {period}."
    else:
        where = f"shop {offer.shopid}" if offer.source == SHOP_POPULAR else "all"
        words = f"It is among the most visited items of {where}, with {visitors}."
    return replace(offer, reason=words, because=origin and Because(origin.itemid, origin.shopid))


def _about(source: str, result: ColumnResult, request: Request) -> str:
    """What one of the strategy's own lists had."""
    size = len(result.items.itemids)
    if size >= (DEEPEST_LIST if result.items.scores else LIST_LENGTH):
        return f"The {source} list ends after its first {size} items."
    if source == "item":
        item = Item(request.shopid, request.itemid)
        if not size:
            return f"Item {item} is not in the last build, or was never clicked near another item."
        return f"Item {item} has only {_count(size, 'neighbour')}."
    if request.userid == STRANGER and source in ("user", SESSION) and not size:
        return "A stranger has no clicks to go by."
    if source == "user":
        if not (size or result.made_from):
            return f"User {request.userid} has no clicks in the last build."
        return f"The items that user {request.userid} clicked have {_count(size, 'neighbour')}."
    if source == SESSION:
        if not size and request.userid:
            return f"User {request.userid} has no clicks in the last build, and there is no recent."
        if not size:
            return "There is no visit to go by: give recent, itemid or userid."
        others = sum(reason.kind != Reason.IN_VISIT for reason in result.items.reasons)
        clicks = _count(result.made_from, "click")
        return f"In the last build, this visit's {clicks} led to {_count(others, 'other item')}."
    if source == BESTSELLERS:
        where = f" in shop {request.shopid}" if request.shopid else ""
        where += " in the category" if request.rules.categories else ""
        return f"{_count(size, 'item')} sold{where} in the last {_PERIODS[request.options.period]}."
    owner = f"Shop {request.shopid}" if source == SHOP_POPULAR else "The log"
    return f"{owner} had {_count(size, 'clicked item')} in the last build."


def _left_out(request: Request, chosen: Chosen) -> Iterator[str]:
    own = (*own_sources(request), PINNED)
    listed = {(offer.shopid, offer.itemid) for offer in chosen.offers if offer.source in own}
    causes = {name: cause for (_, name), cause in chosen.left_out.items() if name not in listed}
    counts = Counter(causes.values())
    for cause, note in _LEFT_OUT.items():
        if counts[cause]:
            items = _count(counts[cause], "item")
            yield note.format(items=items, min_degree=request.min_degree, cap=request.rules.cap)


def _about_fill(
    request: Request, lists: Mapping[str, ColumnResult], filled: int, listed: int
) -> Iterator[str]:
    if not request.options.fill or POPULAR not in lists:
        return
    if lists[POPULAR].not_built:
        yield f"fill added nothing: {lists[POPULAR].not_built}."
    else:
        ending = ", and there are no more" if listed < request.limit else ""
        yield f"fill added {_count(filled, 'popular item')}{ending}."


def _count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
