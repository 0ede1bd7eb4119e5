"""Which variant of a slot a person gets, and the receipt that proves they were served it.

A receipt is a request id that is signed with the experiment's salt, which every mixer has and no
page can read.
"""

import hmac
from bisect import bisect_right
from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate
from typing import NamedTuple

from tinyrec.rules.experiments import Experiment
from tinyrec.rules.kinds import Slot, SlotOptions

_HASH_BYTES = 8

_LONGEST_REQUEST_ID = 100  # with its signature, it must fit in an event


class VariantSplit:
    """Splits people among variants by a hash, so that every mixer agrees and none must remember.

    A change here would move people between the variants of running experiments.
    """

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


UNASSIGNED = Assignment()


class Person(NamedTuple):
    """Whom an experiment goes by."""

    id: str
    is_visitor: bool


class ServedSlot:
    """A slot, with the variants of the experiment that is running on it, if one is."""

    def __init__(self, slot: Slot, experiment: Experiment | None) -> None:
        self.slot = slot
        self.tested: frozenset[str] = frozenset()
        """The names of the options in which the variants differ from the slot."""
        self._own = slot, Assignment(shows_nothing=slot.off)
        self._split: VariantSplit | None = None
        if experiment:
            name, salt, variants = experiment.name, experiment.salt, experiment.variants
            self.tested = frozenset(slot.differences(one.options for one in variants))
            self._split = VariantSplit(salt, [one.weight for one in variants])
            self._variants = [
                (one.options, Assignment(name, one.name, one.options.off, salt)) for one in variants
            ]

    def options_for(self, person: str) -> tuple[SlotOptions, Assignment]:
        """Someone with no id is in no experiment."""
        if self._split and person:
            return self._variants[self._split.variant_of(person)]
        return self._own


def receipt(salt: str, person: Person, request_id: str) -> str:
    request_id = request_id[:_LONGEST_REQUEST_ID]
    signed = f"{person.is_visitor:d}{len(request_id)}:{request_id}{person.id}".encode()
    return f"{request_id}_{blake2b(signed, digest_size=12, key=salt.encode()).hexdigest()}"


def is_receipt(text: str, salt: str, person: Person) -> bool:
    right = receipt(salt, person, request_id=text.rpartition("_")[0])
    return hmac.compare_digest(right.encode(), text.encode())
