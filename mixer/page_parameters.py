"""The parameters of a whole page: its slots, each with what it is asked for."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta

from mixer.parameters import SLOT_PARAMETERS
from protos.constants import MAX_ID_BYTES
from tinyrec.serving.arguments import Arguments, Repeated, Text, check_names, checked_text, invalid
from tinyrec.serving.json_arguments import as_arguments, body_type, fields_in, given_fields

MAX_SLOTS = 12

_ABOUT_SLOTS = f"Up to {MAX_SLOTS} slots. Earlier ones choose their items first."
_SLOTS = Repeated("slot", _ABOUT_SLOTS)
_SLOTS.is_required = True
_SLOT = Text("slot", "Its name.", is_required=True)
_KEY = Text("key", "Its key in the reply, for a slot that a page has twice. By default, its name.")

PAGE_PARAMETERS = (_SLOTS, *SLOT_PARAMETERS)
_PAGE_SLOT: Any = body_type(
    "PageSlot",
    "A slot of a page, with parameters in place of the page's.",
    (_SLOT, _KEY, *SLOT_PARAMETERS),
)
PAGE_BODY = body_type(
    "PageRequest",
    "Some slots, and the parameters that hold for all of them.",
    SLOT_PARAMETERS,
    slots=Annotated[list[_PAGE_SLOT | str], Meta(description=_ABOUT_SLOTS)],
)
_PAGE_FIELDS = frozenset(one.name for one in SLOT_PARAMETERS) | {"slots"}
_SLOT_FIELDS = frozenset(one.name for one in (_SLOT, _KEY, *SLOT_PARAMETERS))


def slots_in_query(arguments: Arguments) -> dict[str, Arguments]:
    """Each slot's own arguments, by its key."""
    names = [name for name in _SLOTS.of(arguments) if name]
    keys = _checked([checked_text(name, "slot", MAX_ID_BYTES) for name in names])
    return {key: {**arguments, "slot": [name]} for key, name in zip(keys, names, strict=True)}


def slots_in_body(body: bytes) -> dict[str, Arguments]:
    """Likewise."""
    check_names(fields := fields_in(body), _PAGE_FIELDS)
    entries = fields.pop("slots", None)
    if not isinstance(entries, list) or not 0 < len(entries) <= MAX_SLOTS:
        raise invalid(f"slots must be an array of 1 to {MAX_SLOTS} slots")
    shared, keys, slots = as_arguments(fields), [], list[Arguments]()
    for entry in entries:
        own = given_fields(entry if isinstance(entry, dict) else {"slot": entry})
        check_names(own, _SLOT_FIELDS)
        slots.append({**shared, **as_arguments(own)})
        name = _SLOT.of(slots[-1])
        keys.append(_KEY.of(slots[-1]) or name)
    return dict(zip(_checked(keys), slots, strict=True))


def _checked(keys: Sequence[str]) -> Sequence[str]:
    if not 0 < len(keys) <= MAX_SLOTS:
        raise invalid(f"a page has 1 to {MAX_SLOTS} slots, each given as slot=NAME")
    if len(set(keys)) < len(keys):
        twice = next(key for key in keys if keys.count(key) > 1)
        raise invalid(f"{twice!r} is on the page twice. In a POST, give each a key of its own")
    return keys
