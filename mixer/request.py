"""A recommendation request, checked, with the options of its slot and the rules that hold."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from hbase_schema.histories import Action
from hbase_schema.rows import userid_of_visitor
from tinyrec.catalog.expressions import NO_CRITERIA, Criteria
from tinyrec.ids import Item
from tinyrec.people.history import Person
from tinyrec.ranking.lists import LIST_LENGTH, PERIODS
from tinyrec.rules.active_rules import NO_RULES, Ruleset
from tinyrec.rules.variants import UNASSIGNED, Assignment
from tinyrec.rules.variants import Person as Enrolled

if TYPE_CHECKING:
    from mixer.source import Strategy

STRANGER = userid_of_visitor("")
"""A user id that no build has."""


class Request(Struct, frozen=True):
    """An id that was not given is empty."""

    strategy: "Strategy"
    id: str = ""
    itemid: str = ""
    shopid: str = ""
    userid: str = ""
    """Whose stored clicks are used, by the id that a build has for them."""
    who: Person = Person()
    history: Sequence[Action] = ()
    """Newest first. It is read only if the request needs it."""
    recent: tuple[tuple[Item, str], ...] = ()
    """The visit so far, oldest first. Each item has its event, which is empty for a click."""
    exclude: tuple[Item, ...] = ()
    cart: tuple[Item, ...] = ()
    criteria: Criteria = NO_CRITERIA
    """Its slot's filters, boosts and caps, and then its own."""
    min_degree: int = 1
    limit: int = LIST_LENGTH
    offset: int = 0
    items: Sequence[Item] = ()
    """Those to put in order, if that is what it asks for. They are distinct."""
    period: str = PERIODS[0]
    repeats: bool = False
    fill: bool = False
    details: bool = False
    explain: bool = False
    trace: bool = False
    """Whether the reply also shows each source's list. It needs `explain` and `details`."""
    slot: str = ""
    rules: Ruleset = NO_RULES.everywhere
    assignment: Assignment = UNASSIGNED
    person: Enrolled | None = None
    """Who was put in the variant."""
    is_from_page: bool = False
    lacks_user_token: bool = False

    @property
    def item(self) -> Item:
        return Item(self.shopid, self.itemid).with_shop

    @property
    def drops_clicked(self) -> bool:
        return self.rules.drops_clicked and not self.strategy.lists_history

    @property
    def needs_history(self) -> bool:
        return self.drops_clicked or bool(self.strategy.needs_history(self))

    @property
    def needs_person(self) -> bool:
        """A browser's row in the build may be used only if nobody has signed in on it since."""
        userid, visitor = self.who
        if self.assignment.shows_nothing:
            return False
        is_by_visitor = visitor and not userid and self.strategy.reads_user_row
        return bool(is_by_visitor or ((userid or visitor) and self.needs_history))

    @property
    def looked_at(self) -> set[Item]:
        return {self.item, *(item.with_shop for item, _ in self.recent)}
