"""The lists that a reply was made of, and what became of each item in them."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from mixer.choosing import Cause, Chosen, Lists
from mixer.explaining import with_reasons
from mixer.offers import Offer, offers_of
from mixer.request import Request
from tinyrec.ranking.lists import LIST_LENGTH


class Candidate(Struct, frozen=True, gc=False):
    item: Offer
    position: int | None
    """In the reply, even if it got there from another list."""
    left_out: Cause | None


def traced(
    request: Request,
    lists: Lists,
    chosen: Chosen,
    detailed: Callable[[Iterable[Offer]], list[Offer]],
) -> dict[str, list[Candidate]]:
    """A long list is shown as far as it was used."""
    positions = {(o.shopid, o.itemid): n for n, o in enumerate(chosen.offers, 1)}
    used = {(o.source, (o.shopid, o.itemid)) for o in chosen.offers} | chosen.left_out.keys()
    traces = {}
    for source, result in lists.items():
        offers = list(offers_of(source, result.items))
        names = [(offer.shopid, offer.itemid) for offer in offers]
        last = max((n for n, name in enumerate(names, 1) if (source, name) in used), default=0)
        shown = detailed(with_reasons(request, lists, offers[: max(last, LIST_LENGTH)]))
        traces[source] = [
            Candidate(offer, positions.get(name), chosen.left_out.get((source, name)))
            for offer, name in zip(shown, names, strict=False)
        ]
    return traces
