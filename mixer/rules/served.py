"""A slot, arranged for answering requests: with its options, or those of a person's variant."""

from typing import NamedTuple

from mixer.rules.experiments import Experiment
from mixer.rules.kinds import Slot, SlotOptions
from mixer.splitting import Split
from serving.arguments import Arguments, invalid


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
        self._split: Split | None = None
        self._variants: list[tuple[Arguments, Assignment]] = []
        if experiment:
            self._split = Split(experiment.salt, [one.weight for one in experiment.variants])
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
