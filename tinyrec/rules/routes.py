"""The admin routes that show and change the rules, slots and experiments."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from protos.constants import MAX_ID_BYTES
from tinyrec.readers.errors import InputError
from tinyrec.rules.experiments import Design, Experiment
from tinyrec.rules.kinds import IsCategory, Rule, Slot, SlotOptions, check_rule
from tinyrec.rules.needed_strategies import WhyNotBuilt, start_if_built, stop_if_built
from tinyrec.rules.rulebook import MAX_RULES, Change, Rulebook, listing
from tinyrec.serving.admin_threads import blocking_route
from tinyrec.serving.arguments import (
    flag_argument,
    invalid,
    json_body,
    number_argument,
    text_argument,
)
from tinyrec.serving.http_messages import HttpRequest, Route
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.polled_document import DiskCopy
from tinyrec.storage.database.urls import Url

if TYPE_CHECKING:
    from tinyrec.rules.hidden_files import ItemFile
    from tinyrec.storage.database.connections import Database

_Outcome = TypeVar("_Outcome")
_PATIENCE_SECONDS = 20
_MAX_BAD = 0.05
_ADVICE = (
    "\nSuch options are for the command `tinyrec rules`. To upload the file, save it as UTF-8 CSV "
    "with the header shopid,itemid"
)


class Changes(Struct, frozen=True, forbid_unknown_fields=True):
    add: tuple[Rule, ...] = ()
    remove: tuple[Rule, ...] = ()


class Stopping(Struct, frozen=True, forbid_unknown_fields=True):
    promote: str | None = None


def routes(
    url: Url,
    copy: DiskCopy,
    is_category: IsCategory,
    why_not_built: WhyNotBuilt,
    on_change: Callable[[], None],
) -> dict[str, Route]:
    desk = _Desk(url, copy, is_category, why_not_built, on_change)
    handlers: dict[str, Callable[[HttpRequest], object]] = {
        "/admin/v1/rules": desk.rules,
        "POST /admin/v1/rules": desk.change_rules,
        "PUT /admin/v1/lists/{name}": desk.set_list,
        "DELETE /admin/v1/lists/{name}": desk.remove_list,
        "/admin/v1/slots": desk.slots,
        "PUT /admin/v1/slots/{name}": desk.set_slot,
        "DELETE /admin/v1/slots/{name}": desk.remove_slot,
        "/admin/v1/experiments": desk.experiments,
        "POST /admin/v1/experiments": desk.start,
        "POST /admin/v1/experiments/{name}/stop": desk.stop,
    }
    return {name: blocking_route(one, DatabaseError, OSError) for name, one in handlers.items()}


@dataclass(frozen=True)
class _Desk:
    """Its methods block. SQL and the readers are imported late, since they are large."""

    _url: Url
    _copy: DiskCopy
    _is_category: IsCategory
    _why_not_built: WhyNotBuilt
    _on_change: Callable[[], None]

    def rules(self, http: HttpRequest) -> object:
        about = text_argument(http.arguments, "about", 2 * MAX_ID_BYTES + 1)
        offset = number_argument(http.arguments, "offset", default=0, least=0, most=MAX_RULES)
        limit = number_argument(http.arguments, "limit", default=100, least=1, most=MAX_RULES)
        rulebook = self._read()
        if flag_argument(http.arguments, "in_slots"):
            rulebook = Rulebook([rule for rule in rulebook.rules if rule.slot])
        return listing(rulebook, about, offset, limit)

    def change_rules(self, http: HttpRequest) -> Change:
        changes = json_body(http.body, Changes)
        for rule in changes.add:
            check_rule(rule, self._is_category)
        return self._edit(lambda rulebook: rulebook.change(changes.add, changes.remove))

    def set_list(self, http: HttpRequest) -> object:
        (name, slot), file = _names(http), _items_in(http.body)
        change = self._edit(lambda rulebook: file.replace_list(rulebook, name, slot))
        return {"items": len(file.items), **change.counts, **file.findings}

    def remove_list(self, http: HttpRequest) -> object:
        return self._edit(lambda rulebook: rulebook.remove_list(*_names(http))).counts

    def slots(self, _: HttpRequest) -> object:
        return {"slots": list(self._read().slots.values())}

    def set_slot(self, http: HttpRequest) -> Slot:
        slot = Slot.named(_names(http)[0], json_body(http.body, SlotOptions))
        self._edit(lambda rulebook: rulebook.set_slot(slot))
        return slot

    def remove_slot(self, http: HttpRequest) -> object:
        return self._edit(lambda rulebook: rulebook.remove_slot(_names(http)[0])).counts

    def experiments(self, _: HttpRequest) -> object:
        return {"experiments": list(reversed(self._read().experiments.values()))}

    def start(self, http: HttpRequest) -> Experiment:
        design, now = json_body(http.body, Design), datetime.now(UTC)
        return self._edit(lambda book: start_if_built(book, design, now, self._why_not_built))

    def stop(self, http: HttpRequest) -> Experiment:
        name, promote = _names(http)[0], json_body(http.body or b"{}", Stopping).promote
        now = datetime.now(UTC)
        return self._edit(lambda book: stop_if_built(book, name, promote, now, self._why_not_built))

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

        return closing(Database(self._url, _PATIENCE_SECONDS))


def _names(http: HttpRequest) -> tuple[str, str]:
    name, slot = (text_argument(http.arguments, one, MAX_ID_BYTES) for one in ("name", "slot"))
    return name, slot


def _items_in(body: bytes) -> "ItemFile":
    from tinyrec.readers.progress import Unwatched
    from tinyrec.rules.hidden_files import read_items

    with tempfile.TemporaryDirectory(prefix="tinyrec-list-") as folder:
        (path := Path(folder, "list")).write_bytes(body)
        try:
            file = read_items([str(path)], {}, None, _MAX_BAD, Unwatched())
        except InputError as error:
            message = str(error).replace(f"{folder}/", "")
            raise invalid(message + (_ADVICE if "--" in message else "")) from None
    for finding in (*file.report.bad.values(), *file.report.doubts.values()):
        finding.examples = [replace(example, path=path.name) for example in finding.examples]
    return file
