"""The admin routes that say how good the builds are, and what the slots have shown."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from threading import Lock
from typing import TYPE_CHECKING, Annotated, Any

from cachetools import LRUCache, cached
from msgspec import Meta, Struct

from hbase_schema.rows import CLICKS
from mixer.slot_fills import DAYS_KEPT, SLOT_FILLS, FillHistory, SlotFills
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.rules.rulebook import RULES, Rulebook
from tinyrec.serving.access import Role
from tinyrec.serving.arguments import Number
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import route
from tinyrec.storage.database import marks
from tinyrec.storage.database.urls import Url, is_absent
from tinyrec.storage.stores.store import Store, within

if TYPE_CHECKING:
    from tinyrec.storage.database.connections import Database
    from tinyrec_app.console.coverage import HiddenEverywhere

_TIMEOUT_SECONDS = 10
_EXAMPLES = 6
_DAYS = Number("days", "How many days of UTC, up to today.", 7, 1, DAYS_KEPT, refuses_more=True)

_Share = Annotated[float | None, Meta(description="Null in a build of an earlier release.")]


class ListScore(Struct, frozen=True):
    """How one list did on held-out requests, beside recent best sellers."""

    list: str
    requests: Annotated[int, Meta(description="0 if there was too little data to score it.")]
    is_learned: Annotated[bool, Meta(description="Otherwise a single source serves the list.")]
    score: Annotated[float | None, Meta(description="NDCG@10.")]
    best_sellers_score: _Share
    hit_rate: Annotated[
        float | None, Meta(description="How often the first ten had something that was chosen.")
    ]
    best_sellers_hit_rate: _Share


class BuildScores(Struct, frozen=True):
    id: str
    built_at: datetime
    live: bool
    lists: Annotated[list[ListScore], Meta(description="Empty if it has no learned lists.")]


class BuildQuality(Struct, frozen=True):
    builds: Annotated[list[BuildScores], Meta(description="Newest first.")]


class Outcomes(Struct):
    """Requests, by what they got."""

    full: Annotated[int, Meta(description="From the slot's own strategy and pins.")] = 0
    filled: Annotated[int, Meta(description="Full, with the help of the fill.")] = 0
    short: int = 0
    empty: int = 0
    failed: int = 0
    off: Annotated[int, Meta(description="The slot or the variant is meant to show nothing.")] = 0


class SlotOutcomes(Struct, frozen=True):
    name: str
    off: bool
    total: Outcomes
    by_day: Annotated[dict[date, Outcomes], Meta(description="Days with requests, oldest first.")]


class UnshownProduct(Struct, frozen=True):
    shopid: Annotated[str, Meta(description="Empty for a product of every shop.")]
    itemid: str
    title: str | None
    picture: str | None


class Coverage(Struct, frozen=True):
    listable: Annotated[int, Meta(description="Products that are available and not hidden.")]
    shown: Annotated[int, Meta(description="Those of them that a slot has listed.")]
    sampled: Annotated[int, Meta(description="If fewer than `listable`, `shown` is an estimate.")]
    unshown: Annotated[list[UnshownProduct], Meta(description="A few examples.")]


class SlotQuality(Struct, frozen=True):
    slots: list[SlotOutcomes]
    coverage: Annotated[Coverage | None, Meta(description="Null without a catalog.")]
    is_behind: Annotated[bool, Meta(description="Whether this process cannot save its counts.")]


@dataclass(frozen=True)
class QualityRoutes:
    _database: Url
    _store: Store
    _catalog: LiveCatalog
    _fills: SlotFills

    @route("GET /admin/v1/quality/builds", Role.ADMIN)
    def build_quality(self, _: HttpRequest) -> BuildQuality:
        """Each kept build's scores on held-out requests, beside those of recent best sellers."""
        with within(_TIMEOUT_SECONDS):
            kept = self._store.catalog(CLICKS)
        return BuildQuality(
            [
                BuildScores(one.id, one.built_at, one is kept.live, _scores_in(one.summary))
                for one in kept.generations
            ]
        )

    @route("GET /admin/v1/quality/slots", Role.ADMIN, _DAYS)
    def slot_quality(self, http: HttpRequest) -> SlotQuality:
        """How often each slot was full or empty, and how much of the catalog the slots showed."""
        first_day = self._fills.today - _DAYS.of(http.arguments) + 1
        if is_absent(self._database):  # a shop with no data needs no SQL
            marks.raise_if_file_is_lost(self._database)
            return SlotQuality([], None, is_behind=False)
        from tinyrec.storage.database import documents
        from tinyrec.storage.database.connections import Database

        with closing(Database(self._database, _TIMEOUT_SECONDS, is_frugal=True)) as database:
            history = FillHistory(documents.read(database, SLOT_FILLS))
            are_off, hidden = _read_rules(database, documents.read_stamp(database, RULES.name))
        return SlotQuality(
            _slots(history, first_day, are_off),
            self._coverage(history, first_day, hidden),
            is_behind=bool(self._fills.poller.outage.cause),
        )

    def _coverage(
        self, history: FillHistory, first_day: int, hidden: "HiddenEverywhere"
    ) -> Coverage | None:
        if (catalog := self._catalog.value) is None:
            return None
        from tinyrec_app.console.coverage import sampled_products

        items, bound = history.shown_since(first_day), history.bound_since(first_day)
        listable, shown, unshown_rows = sampled_products(catalog, hidden, items, bound)
        sampled = shown + len(unshown_rows)
        # Evenly spread, since neighbouring rows are often alike.
        examples = unshown_rows[:: max(len(unshown_rows) // _EXAMPLES, 1)][:_EXAMPLES].tolist()
        return Coverage(
            listable,
            round(listable * shown / sampled) if sampled else 0,
            sampled,
            [
                UnshownProduct(one.shopid, one.itemid, one.title, one.picture)
                for one in map(catalog.shown, examples)
            ],
        )


def _scores_in(summary: dict[str, Any]) -> list[ListScore]:
    return [
        ListScore(
            check["list"],
            check["requests"],
            is_learned := check["kept"] == "the model",
            check["model_score" if is_learned else "source_score"],
            check.get("best_sellers_score"),
            check.get("hit_rate"),
            check.get("best_sellers_hit_rate"),
        )
        for check in (summary.get("lessons") or {}).get("rankers", ())
    ]


@cached(LRUCache(1), key=lambda _, stamp: stamp, lock=Lock())
def _read_rules(database: "Database", _stamp: str) -> "tuple[dict[str, bool], HiddenEverywhere]":
    """Whether each slot is off, and what is hidden. A page asks often, and rules may be many."""
    from tinyrec.storage.database import documents
    from tinyrec_app.console.coverage import HiddenEverywhere  # imports NumPy

    rulebook = Rulebook(documents.read(database, RULES))
    are_off = {name: slot.off for name, slot in rulebook.slots.items()}
    return are_off, HiddenEverywhere.of(rulebook.rules)


def _slots(history: FillHistory, first_day: int, are_off: dict[str, bool]) -> list[SlotOutcomes]:
    """A slot that has been removed is left out."""
    slots = {
        name: SlotOutcomes(name, is_off, Outcomes(), defaultdict(Outcomes))
        for name, is_off in sorted(are_off.items())
    }
    for (day, name, outcome), count in sorted(history.requests.items()):
        if day >= first_day and (slot := slots.get(name)):
            for outcomes in slot.total, slot.by_day[date(1970, 1, 1) + timedelta(day)]:
                setattr(outcomes, outcome, getattr(outcomes, outcome) + count)
    return list(slots.values())
