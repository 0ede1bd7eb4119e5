"""The last step: the reply, with the details, reasons, tracking and trace that were asked for."""

from mixer.explain import add_reasons, notes_on
from mixer.filters import LeftOut
from mixer.gather import Gathered, SourceList
from mixer.reply import Recommendation, Reply, Trace, TracedItem, Tracking
from mixer.request import Request
from tinyrec.catalog.details import DetailsIndex
from tinyrec.ranking.lists import LIST_LENGTH
from tinyrec.rules.variants import receipt


def present(
    request: Request,
    gathered: Gathered,
    left_out: LeftOut,
    items: list[Recommendation],
    details: DetailsIndex,
) -> Reply:
    if request.is_from_page:
        _remove_private_scores(gathered.lists, items)
    reply = Reply(items, gathered.degraded)
    if request.details:
        _add_details(items, details)
    if request.explain:
        add_reasons(request, gathered.lists, items)
        reply.notes = notes_on(request, gathered, left_out, items)
    if request.slot:
        reply.tracking = _tracking(request)
    if not request.trace:
        return reply
    lists = {
        found.source.name: _traced(request, found, left_out, items, details)
        for found in gathered.lists
    }
    return Trace(items, reply.degraded, reply.notes, reply.tracking, lists=lists)


def _remove_private_scores(lists: list[SourceList], items: list[Recommendation]) -> None:
    for found in lists:
        if found.source.scores_are_private:
            for item in items:
                if item.source == found.source.name:
                    item.score = None


def _add_details(items: list[Recommendation], details: DetailsIndex) -> None:
    details_of = details.of
    for item in items:
        found = details_of(item.shopid, item.itemid)
        item.title = found.title or None
        item.picture = found.picture or None
        item.link = found.link or None


def _tracking(request: Request) -> Tracking:
    experiment, variant, _, salt = request.assignment
    request_id = request.id
    if experiment and request.person:
        request_id = receipt(salt, request.person, request_id)
    return Tracking(request_id, request.slot, request.strategy.name, experiment, variant)


def _traced(
    request: Request,
    found: SourceList,
    left_out: LeftOut,
    page: list[Recommendation],
    details: DetailsIndex,
) -> list[TracedItem]:
    """A long list is shown as far as it was used."""
    positions = {(item.shopid, item.itemid): n for n, item in enumerate(page, 1)}
    used = {(item.source, (item.shopid, item.itemid)) for item in page} | left_out.keys()
    items = list(found.items())
    keys = [(item.source, (item.shopid, item.itemid)) for item in items]
    last_used = max((n for n, key in enumerate(keys, 1) if key in used), default=0)
    del items[max(last_used, LIST_LENGTH) :]
    _add_details(items, details)
    add_reasons(request, [found], items)
    return [
        TracedItem(item, positions.get(key[1]), left_out.get(key))
        for item, key in zip(items, keys, strict=False)
    ]
