"""The last step: the reply, with the details, reasons, tracking and trace that were asked for."""

from typing import TYPE_CHECKING

from msgspec.structs import asdict

from mixer.explain import add_reasons, notes_on
from mixer.filters import Filters, LeftOut
from mixer.gather import Gathered, SourceList
from mixer.reply import PINNED, Recommendation, Reply, Trace, TracedItem, TracedPin, Tracking
from mixer.request import Request
from tinyrec.ranking.lists import LIST_LENGTH
from tinyrec.rules.variants import receipt

if TYPE_CHECKING:
    from tinyrec.catalog.catalog import Catalog


def present(
    request: Request,
    gathered: Gathered,
    filters: Filters,
    items: list[Recommendation],
    catalog: "Catalog | None",
) -> Reply:
    if request.is_from_page:
        _remove_private_scores(gathered.lists, items)
    reply = Reply(items, gathered.degraded)
    if request.details:
        add_details(items, catalog, filters.catalog.rows if filters.catalog else None)
        reply.currency = (catalog and catalog.state.schema.currency) or None
    if request.explain:
        add_reasons(request, gathered.lists, items, catalog)
        reply.notes = notes_on(request, gathered, filters.left_out, items)
    if filters.catalog and request.criteria.boosts:  # after the reasons, which quote true scores
        _show_boosts(request, items, filters.catalog.factors)
    if request.slot:
        reply.tracking = _tracking(request)
    if not request.trace:
        return reply
    lists = {
        found.source.name: _traced(request, found, filters.left_out, items, catalog)
        for found in gathered.lists
    }
    pins = _traced_pins(request, filters, items, catalog)
    return Trace(**asdict(reply), lists=lists, pins=pins)


def add_details(
    items: list[Recommendation],
    catalog: "Catalog | None",
    rows: dict[tuple[str, str], int] | None = None,
) -> None:
    """`rows` are those of the items, if they have been looked up."""
    if catalog is None:
        for item in items:
            item.title = item.picture = item.link = item.brand = item.category = None
            item.price = item.old_price = None
        return
    names = [(item.shopid, item.itemid) for item in items]
    for item, details in zip(items, catalog.details_of(names, rows), strict=True):
        (
            item.title,
            item.picture,
            item.link,
            item.price,
            item.old_price,
            item.brand,
            item.category,
            item.attributes,
        ) = details


def _show_boosts(
    request: Request,
    items: list[Recommendation],
    factors: dict[tuple[str, tuple[str, str]], float],
) -> None:
    """A score must not tell a page which items match a private field."""
    for item in items:
        if request.is_from_page and request.criteria.has_private_boost:
            item.score = None
        elif (factor := factors.get((item.source, (item.shopid, item.itemid)))) is not None:
            score = item.degree or item.score
            item.score = score and factor * score
            if item.reason:
                item.reason += f" A boost multiplies its score by {factor:g}."


def _remove_private_scores(lists: list[SourceList], items: list[Recommendation]) -> None:
    for found in lists:
        if found.source.scores_are_private:
            for item in items:
                if item.source == found.source.name:
                    item.score = None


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
    catalog: "Catalog | None",
) -> list[TracedItem]:
    """A long list is shown as far as it was used."""
    positions = {(item.shopid, item.itemid): n for n, item in enumerate(page, 1)}
    used = {(item.source, (item.shopid, item.itemid)) for item in page} | left_out.keys()
    items = list(found.items())
    keys = [(item.source, (item.shopid, item.itemid)) for item in items]
    last_used = max((n for n, key in enumerate(keys, 1) if key in used), default=0)
    del items[max(last_used, LIST_LENGTH) :]
    add_details(items, catalog)
    add_reasons(request, [found], items, catalog)
    return [
        TracedItem(item, positions.get(key[1]), left_out.get(key))
        for item, key in zip(items, keys, strict=False)
    ]


def _traced_pins(
    request: Request, filters: Filters, page: list[Recommendation], catalog: "Catalog | None"
) -> list[TracedPin]:
    positions = {(i.shopid, i.itemid): n for n, i in enumerate(page, 1) if i.source == PINNED}
    pins = request.rules.pins(request.item)
    names = list(map(filters.pinned_by, pins))
    items = [Recommendation(itemid, shopid, None, PINNED) for shopid, itemid in names]
    add_details(items, catalog)
    return [
        TracedPin(item, positions.get(name), filters.left_out.get((PINNED, name)), pin)
        for pin, name, item in zip(pins, names, items, strict=True)
    ]
