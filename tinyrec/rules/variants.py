"""Which variant of a slot a person gets, and the receipt that proves they were served it.

They are signed with the experiment's salt, which every mixer has and no page can read.
"""

import hmac
from bisect import bisect_right
from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate
from typing import NamedTuple

from tinyrec.rules.experiments import Experiment
from tinyrec.rules.kinds import Slot, SlotOptions
from tinyrec.serving.arguments import Arguments, invalid

_HASH_BYTES = 8

_LONGEST_REQUEST_ID = 100  # with its signature, it must fit in an event


class VariantSplit:
    """A change here would move people between the variants of running experiments."""

    def __init__(self, salt: str, weights: Sequence[int]) -> None:
        self._salt = salt.encode()
        self._edges = [(end << 8 * _HASH_BYTES) // sum(weights) for end in accumulate(weights)]

    def variant_of(self, person: str) -> int:
        digest = blake2b(person.encode(), digest_size=_HASH_BYTES, salt=self._salt).digest()
        return bisect_right(self._edges, int.from_bytes(digest))


class Assignment(NamedTuple):
    experiment: str | None = None
    variant: str | None = None
    shows_nothing: bool = False
    salt: str = ""
    """The experiment's, with which the reply's receipt is signed."""


class ServedSlot:
    def __init__(self, slot: Slot, experiment: Experiment | None) -> None:
        self._slot = slot
        self._own = _as_arguments(slot)
        self._unassigned = Assignment(shows_nothing=slot.off)
        self._split: VariantSplit | None = None
        self._variants: list[tuple[Arguments, Assignment]] = []
        if experiment:
            self._split = VariantSplit(experiment.salt, [one.weight for one in experiment.variants])
            tested = slot.differences(one.options for one in experiment.variants)
            for variant in experiment.variants:
                arguments = _as_arguments(variant.options)
                assignment = Assignment(
                    experiment.name, variant.name, variant.options.off, experiment.salt
                )
                self._variants.append(({name: arguments[name] for name in tested}, assignment))

    def arguments_for(self, arguments: Arguments, person: str) -> tuple[Arguments, Assignment]:
        """A request overrides the slot's options, but not those that are being tested."""
        given = {name: values for name, values in arguments.items() if any(values)}
        if given.get("strategy", own := self._own["strategy"]) != own:
            name, strategy = self._slot.name, self._slot.strategy
            raise invalid(f"the slot {name} has the strategy {strategy}; leave strategy out")
        if not (self._split and person):
            return {**self._own, **given}, self._unassigned
        tested, assignment = self._variants[self._split.variant_of(person)]
        return {**self._own, **given, **tested}, assignment


def _as_arguments(options: SlotOptions) -> Arguments:
    return {name: [str(value).encode()] for name, value in options.by_name.items()}


class Person(NamedTuple):
    """Whom an experiment goes by."""

    id: str
    is_visitor: bool


def receipt(salt: str, person: Person, request_id: str) -> str:
    request_id = request_id[:_LONGEST_REQUEST_ID]
    signed = f"{person.is_visitor:d}{len(request_id)}:{request_id}{person.id}".encode()
    return f"{request_id}_{blake2b(signed, digest_size=12, key=salt.encode()).hexdigest()}"


def is_receipt(text: str, salt: str, person: Person) -> bool:
    right = receipt(salt, person, request_id=text.rpartition("_")[0])
    return hmac.compare_digest(right.encode(), text.encode())
