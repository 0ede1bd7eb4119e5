"""The admin routes that show and change the rules, slots and experiments."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, TypeVar

from msgspec import Meta, Struct

from protos.constants import MAX_ID_BYTES
from tinyrec.ids import Item
from tinyrec.rules.experiments import Design, Experiment
from tinyrec.rules.kinds import IsCategory, Rule, Slot, SlotOptions, SlotSettings, check_rule
from tinyrec.rules.list_uploads import ListPreview, LoadedList, read_upload
from tinyrec.rules.needed_strategies import KnownStrategies, start_if_built, stop_if_built
from tinyrec.rules.rulebook import MAX_RULES, Change, Listing, Rulebook, listing, touching
from tinyrec.serving.access import Role
from tinyrec.serving.arguments import Flag, Number, Repeated, Text, json_body
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import route, text_of
from tinyrec.storage.database.polled_document import DiskCopy
from tinyrec.storage.database.urls import Url

if TYPE_CHECKING:
    from tinyrec.readers.items import ShopCheck
    from tinyrec.rules.hidden_files import ItemFile
    from tinyrec.storage.database.connections import Database

_Outcome = TypeVar("_Outcome")
_TIMEOUT_SECONDS = 20

_NAME = Text("name", "Up to 64 letters, digits, dots, dashes and underscores.")
_SLOT = Text("slot", "The list's slot, if it has one.")
_FILE = Text("file", "The file's name, which must end in .gz if it is compressed so.", 1024)
_STOCK = Text("stock", "The column that tells of stock, or none. By default, its name tells.", 1024)
_LIST = Text("list", "Only the items of this hidden list, in `slot` if that is given.")
_ABOUT = Text("about", "Only the rules that name this item or shop.", 2 * MAX_ID_BYTES + 1)
_ITEMS = Repeated("item", "Only the rules that touch one of these, as SHOP:ITEM.")
_IN_SLOTS = Flag("in_slots", "Only the rules of some slot.")
_OFFSET = Number("offset", "How many rules to skip.", 0, 0, MAX_RULES)
_LIMIT = Number("limit", "The most rules to give.", 100, 1, MAX_RULES)


class Changes(Struct, frozen=True, forbid_unknown_fields=True):
    add: tuple[Rule, ...] = ()
    remove: tuple[Rule, ...] = ()
    exact: Annotated[
        bool,
        Meta(description="Remove only equal rules. Otherwise, an item also leaves hidden lists."),
    ] = False


class SlotEdit(Struct, frozen=True, forbid_unknown_fields=True):
    was: Annotated[SlotSettings | None, Meta(description="As it was read. Null for a new slot.")]
    new: SlotSettings


class Stopping(Struct, frozen=True, forbid_unknown_fields=True):
    promote: str | None = None


class ChangeCounts(Struct, frozen=True):
    added: int
    removed: int


class SlotList(Struct, frozen=True):
    slots: list[Slot]


class ExperimentList(Struct, frozen=True):
    experiments: list[Experiment]


@dataclass(frozen=True)
class RuleRoutes:
    """SQL and the readers are imported at their first use, since they are large."""

    _url: Url
    _copy: DiskCopy
    _is_category: IsCategory
    _strategies: KnownStrategies
    _check_shops: "ShopCheck"
    _on_change: Callable[[], None]

    @route(
        "GET /admin/v1/rules", Role.ADMIN, _ABOUT, _ITEMS, _LIST, _SLOT, _IN_SLOTS, _OFFSET, _LIMIT
    )
    def rules(self, http: HttpRequest) -> Listing:
        """The rules, newest first, and the size of each hidden list."""
        given = http.arguments
        about, offset, limit = _ABOUT.of(given), _OFFSET.of(given), _LIMIT.of(given)
        rulebook = self._read()
        if items := [Item.parse(item, _ITEMS.name) for item in _ITEMS.of(given)]:
            return rulebook.page_of(touching(rulebook, items), offset, limit)
        if name := _LIST.of(given):
            return rulebook.page_of(rulebook.in_list(name, _SLOT.of(given)), offset, limit)
        if _IN_SLOTS.of(given):
            rulebook = Rulebook([rule for rule in rulebook.rules if rule.slot])
        return listing(rulebook, about, offset, limit)

    @route("POST /admin/v1/rules", Role.ADMIN, body=Changes)
    def change_rules(self, http: HttpRequest) -> Change:
        """Add and remove rules, all or nothing."""
        changes = json_body(http.body, Changes)
        for rule in changes.add:
            check_rule(rule, self._is_category)
        return self._edit(
            lambda rulebook: rulebook.change(changes.add, changes.remove, changes.exact)
        )

    @route("POST /admin/v1/list-previews", Role.ADMIN, _FILE, _STOCK, body=text_of("text/csv"))
    def preview_list(self, http: HttpRequest) -> ListPreview:
        """What a list would hide. It changes nothing."""
        return ListPreview.of(self._uploaded(http))

    @route(
        "PUT /admin/v1/lists/{name}",
        Role.ADMIN,
        *(_NAME, _SLOT, _FILE, _STOCK),
        body=text_of("text/csv"),
    )
    def set_list(self, http: HttpRequest) -> LoadedList:
        """Replace a list of hidden items."""
        from tinyrec.rules.list_loads import load_list

        name, slot, file = _NAME.of(http.arguments), _SLOT.of(http.arguments), self._uploaded(http)
        label = _FILE.of(http.arguments) or "(upload)"
        with self._opened() as database:
            load, _, change = load_list(database, self._copy, file, label, lambda _: name, slot)
        self._on_change()
        added, removed, report = len(change.added), len(change.removed), file.report
        return LoadedList(len(file.items), added, removed, report.bad, report.doubts, load)

    @route("DELETE /admin/v1/lists/{name}", Role.ADMIN, _NAME, _SLOT)
    def remove_list(self, http: HttpRequest) -> ChangeCounts:
        """Remove a list of hidden items."""
        name, slot = _NAME.of(http.arguments), _SLOT.of(http.arguments)
        return ChangeCounts(**self._edit(lambda rulebook: rulebook.remove_list(name, slot)).counts)

    @route("GET /admin/v1/slots", Role.ADMIN)
    def slots(self, _: HttpRequest) -> SlotList:
        """Every slot."""
        return SlotList(list(self._read().slots.values()))

    @route("PUT /admin/v1/slots/{name}", Role.ADMIN, _NAME, body=SlotOptions)
    def set_slot(self, http: HttpRequest) -> Slot:
        """Make a slot, or replace all of its options."""
        slot = Slot.named(_NAME.of(http.arguments), json_body(http.body, SlotOptions))
        self._strategies.check(slot, "the slot")
        self._edit(lambda rulebook: rulebook.set_slot(slot))
        return slot

    @route("GET /admin/v1/slots/{name}", Role.ADMIN, _NAME)
    def slot_settings(self, http: HttpRequest) -> SlotSettings:
        """A slot's options and its own pins."""
        return self._read().settings_of(_NAME.of(http.arguments))

    @route("POST /admin/v1/slots/{name}", Role.ADMIN, _NAME, body=SlotEdit)
    def edit_slot(self, http: HttpRequest) -> SlotSettings:
        """Set a slot's options and pins together, unless someone has changed them meanwhile."""
        name, edit = _NAME.of(http.arguments), json_body(http.body, SlotEdit)
        self._strategies.check(edit.new.options, "the slot")
        for pin in edit.new.pins:
            check_rule(pin, self._is_category)

        def save(rulebook: Rulebook) -> SlotSettings:
            rulebook.edit_slot(name, edit.was, edit.new)
            return rulebook.settings_of(name)

        return self._edit(save)

    @route("DELETE /admin/v1/slots/{name}", Role.ADMIN, _NAME)
    def remove_slot(self, http: HttpRequest) -> ChangeCounts:
        """Remove a slot and its rules."""
        name = _NAME.of(http.arguments)
        return ChangeCounts(**self._edit(lambda rulebook: rulebook.remove_slot(name)).counts)

    @route("GET /admin/v1/experiments", Role.ADMIN)
    def experiments(self, _: HttpRequest) -> ExperimentList:
        """Every experiment, the newest first."""
        return ExperimentList(list(reversed(self._read().experiments.values())))

    @route("POST /admin/v1/experiments", Role.ADMIN, body=Design)
    def start_experiment(self, http: HttpRequest) -> Experiment:
        """Start an experiment on a slot."""
        design, now = json_body(http.body, Design), datetime.now(UTC)
        return self._edit(lambda book: start_if_built(book, design, now, self._strategies))

    @route(
        "POST /admin/v1/experiments/{name}/stop", Role.ADMIN, _NAME, body=Stopping, needs_body=False
    )
    def stop_experiment(self, http: HttpRequest) -> Experiment:
        """Stop an experiment. To promote a variant gives the slot that variant's options."""
        name, promote = _NAME.of(http.arguments), json_body(http.body or b"{}", Stopping).promote
        now = datetime.now(UTC)
        return self._edit(lambda book: stop_if_built(book, name, promote, now, self._strategies))

    def _uploaded(self, http: HttpRequest) -> "ItemFile":
        name, stock_column = _FILE.of(http.arguments) or "list", _STOCK.of(http.arguments)
        return read_upload(name, http.body, stock_column, self._check_shops)

    def _read(self) -> Rulebook:
        from tinyrec.rules.stored_rules import read_rulebook

        with self._opened() as database:
            return read_rulebook(database)

    def _edit(self, edit: Callable[[Rulebook], _Outcome]) -> _Outcome:
        from tinyrec.rules.stored_rules import editing

        with self._opened() as database, editing(database, self._copy) as rulebook:
            outcome = edit(rulebook)
        self._on_change()
        return outcome

    def _opened(self) -> "closing[Database]":
        from tinyrec.storage.database.connections import Database

        return closing(Database(self._url, _TIMEOUT_SECONDS))
