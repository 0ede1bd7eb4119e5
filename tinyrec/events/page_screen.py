"""The checks on a page's events. Anyone can send those, so each claim is proved or bounded.

An event is never thrown away here. It is marked with why a part of it was set aside.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Protocol

from cachetools import LRUCache
from msgspec.structs import replace

from tinyrec.events.batches import DAY_SECONDS
from tinyrec.ranking.lists import LIST_LENGTH
from tinyrec.readers.event_fields import BadEventError
from tinyrec.readers.events import Event, Reason
from tinyrec.serving.errors import Code, ServiceError

_ROOM = 500_000  # in members, which is about 40 MB
_MEMBERS_THAT_A_KEY_COSTS = 6

OTHER = "other"
"""Stands for a name that is past the limit on names."""

_OLDEST_DAYS = 3
_USUAL_PLATFORMS = ("", "web", "ios", "android", "app")
_PLATFORMS_OF_AN_ADDRESS, _PLATFORMS_OF_ALL = 5, 20
_PLACES_OF_AN_ADDRESS, _PLACES_OF_ALL = 50, 500
# For each of the people that an address may have.
_VIEWS_A_DAY, _CLICKS_A_WEEK, _IMPRESSIONS_A_WEEK = 200, 5, 50

# Published lists also name HTTP libraries and the browsers inside apps, which shoppers do use.
_CRAWLER = re.compile(
    r"(?<!cu)bot\b|crawl|spider|slurp|\+https?://|lighthouse|pagespeed|gtmetrix|pingdom|prerender"
    r"|google(?:other|-[a-z])|-google\b|google web preview|bingpreview|facebookexternalhit"
    r"|meta-external|yandex(?:images|metrika|renderresources)|(?:chatgpt|claude|perplexity)-user",
    re.IGNORECASE,
)


class Quotas:
    """What was admitted once is admitted again. The keys that were used longest ago are forgotten.

    Only hashes are held, and those are salted anew in each process.
    """

    def __init__(self) -> None:
        self._members = LRUCache[int, set[int]](
            _ROOM, getsizeof=lambda members: len(members) + _MEMBERS_THAT_A_KEY_COSTS
        )

    def has(self, key: Hashable, member: Hashable) -> bool:
        return hash(member) in self._members.get(hash(key), ())

    def admits(self, key: Hashable, member: Hashable, most: int) -> bool:
        members = self._members.get(hash(key), set())
        if hash(member) in members:
            return True
        if len(members) >= most:
            return False
        members.add(hash(member))
        self._members[hash(key)] = members  # again, so that its new size counts
        return True


class Slots(Protocol):
    """The slots and their experiments, as the mixer serves them."""

    def has_slot(self, name: str) -> bool: ...

    def has_experiment(self, name: str) -> bool: ...

    def served_with(
        self, experiment: str, receipt: str, visitorid: str, userid: str
    ) -> Mapping[str, str] | None:
        """The slot, strategy and variant of that person's reply, if the receipt is of one."""


def is_robot(headers: Mapping[str, str]) -> bool:
    """Whether a known crawler sent the request, or a page that nobody has opened yet."""
    purpose = headers.get("Sec-Purpose") or headers.get("Purpose", "")
    return "prefetch" in purpose or bool(_CRAWLER.search(headers.get("User-Agent", "")[:512]))


def marked(event: Event, reason: Reason) -> Event:
    return replace(event, set_aside=(*event.set_aside, reason))


def with_page_time(event: Event, now: float) -> Event:
    """A clock that is a little ahead is common, so a time within the next day means now."""
    if not -_OLDEST_DAYS * DAY_SECONDS <= event.time - now <= DAY_SECONDS:
        raise BadEventError(
            f"time is over {_OLDEST_DAYS} days old or a day ahead, which needs a server key"
        )
    return replace(event, time=now) if event.time > now else event


class Screen:
    def __init__(
        self, slots: Callable[[], Slots | None], strategies: Iterable[str], people_per_address: int
    ) -> None:
        """`slots` gives nothing while they are not known. 0 people lifts an address's limits."""
        self._slots = slots
        self._strategies = {"", *strategies}
        self._people = people_per_address
        self._quotas = Quotas()

    def screened(self, event: Event, client: str, now: float) -> Event:
        day, slots = int(now // DAY_SECONDS), self._slots()
        if event.experiment or event.variant:
            event = self._with_proven_variant(event, slots, client, day // 7)
        if event.type in ("view", "cart") and not self._is_within_view_quotas(event, client, day):
            event = marked(event, "build_limit")
        return self._with_bounded_names(event, slots, client, day)

    def _with_proven_variant(
        self, event: Event, slots: Slots | None, client: str, week: int
    ) -> Event:
        if slots is None:
            message = "the experiments are in the database, which cannot be read. Send them again"
            raise ServiceError(Code.UNAVAILABLE, message)
        if not slots.has_experiment(event.experiment):
            return marked(replace(event, experiment=OTHER, variant=OTHER), "no_receipt")
        served = slots.served_with(
            event.experiment, event.request_id, event.visitorid, event.userid
        )
        if not served or len(event.items) > LIST_LENGTH:
            return marked(event, "no_receipt")
        event = replace(event, **served)
        if self._people and not self._is_within_experiment_quotas(
            event, (client, event.experiment, week)
        ):
            return marked(event, "experiment_limit")
        return event

    def _is_within_experiment_quotas(self, event: Event, key: tuple[object, ...]) -> bool:
        """N people move a test by at most the root of N standard errors, whatever they do."""
        person, admits = (event.visitorid or event.userid), self._quotas.admits
        if not admits(key, person, self._people):
            return False
        deed = event.id, event.visitorid, event.userid, event.items
        if event.type == "click":
            most = self._people * _CLICKS_A_WEEK
            return all(admits((*key, "clicks"), (deed, n), most) for n in range(len(event.items)))
        if event.type == "impression":
            return admits((*key, "impressions"), deed, self._people * _IMPRESSIONS_A_WEEK)
        return True

    def _is_within_view_quotas(self, event: Event, client: str, day: int) -> bool:
        if not self._people:
            return True
        # A build counts a person once for each day, and a page chooses its events' days.
        person = event.userid or event.visitorid, event.time // DAY_SECONDS
        admits = self._quotas.admits
        return all(
            admits((client, day), (event.id, person, item), self._people * _VIEWS_A_DAY)
            and admits((client, day, item), person, (self._people + 1) // 2)
            for item in event.items
        )

    def _with_bounded_names(
        self, event: Event, slots: Slots | None, client: str, day: int
    ) -> Event:
        """Each combination of names is a row of a report, and a report has only so many rows."""

        def admits(kind: str, name: object, of_address: int, of_all: int) -> bool:
            everyone = kind, day // 30
            return self._quotas.has(everyone, name) or (
                self._quotas.admits((client, kind, day), name, of_address)
                and self._quotas.admits(everyone, name, of_all)
            )

        platform, slot, strategy = sent = event.platform, event.slot, event.strategy
        if platform not in _USUAL_PLATFORMS and not admits(
            "platform", platform, _PLATFORMS_OF_AN_ADDRESS, _PLATFORMS_OF_ALL
        ):
            platform = OTHER
        known_slot = slot if not slot or (slots and slots.has_slot(slot)) else OTHER
        known = known_slot, strategy if strategy in self._strategies else OTHER
        if (slot, strategy) != known and not admits(
            "place", (platform, slot, strategy), _PLACES_OF_AN_ADDRESS, _PLACES_OF_ALL
        ):
            slot, strategy = known
        if (platform, slot, strategy) == sent:
            return event
        return marked(replace(event, platform=platform, slot=slot, strategy=strategy), "name_limit")
