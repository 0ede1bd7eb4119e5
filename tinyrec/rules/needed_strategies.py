"""Start and promote an experiment only if the strategies that it would serve are built."""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import NamedTuple

from tinyrec.ranking.lists import DEGREE, POPULAR
from tinyrec.rules.experiments import Design, Experiment, Variant
from tinyrec.rules.kinds import SlotOptions
from tinyrec.rules.rulebook import Rulebook
from tinyrec.serving.arguments import invalid
from tinyrec.serving.errors import ServiceError


class KnownStrategies(NamedTuple):
    """The strategies that a slot may have. The mixer knows them, and the rules do not."""

    names: Collection[str]
    why_not_built: Callable[[str], str]
    """For a strategy, what is missing and how to build it. It is empty for one that is built."""
    check_criteria: Callable[[SlotOptions], object]
    """Raises ServiceError for a filter, a boost or a cap that does not fit the catalog."""

    def check(self, options: SlotOptions, owner: str) -> None:
        if options.strategy not in self.names:
            raise invalid(
                f"{owner} has the strategy {options.strategy[:80]!r}, "
                f"which is not one of {', '.join(self.names)}"
            )
        try:
            self.check_criteria(options)
        except ServiceError as error:
            raise invalid(f"{owner} has a wrong {error}") from None


def start_if_built(
    rulebook: Rulebook, design: Design, now: datetime, strategies: KnownStrategies
) -> Experiment:
    """After an error, the rulebook must not be stored."""
    experiment, slot = rulebook.start(design, now), rulebook.slot(design.slot)
    for variant in experiment.variants:
        name, strategy = variant.name, variant.options.strategy
        strategies.check(variant.options, f"the variant {name}")
        if name in strategies.names and name != strategy:
            raise invalid(
                f"the variant {name} would have the strategy {strategy}. "
                f"Give it strategy={name}, or another name"
            )
    shown = [variant for variant in experiment.variants if not variant.options.off]
    # A test of `degree` alone needs nothing new, so like a slot it may come before any build.
    is_plain = all(variant.options.strategy == slot.strategy == DEGREE for variant in shown)
    tests_fill = "fill" in slot.differences(variant.options for variant in shown)
    for variant in shown:
        if not is_plain:
            _require(variant.options.strategy, variant, strategies)
        if tests_fill and variant.options.fill:
            _require(POPULAR, variant, strategies)
    return experiment


def stop_if_built(
    rulebook: Rulebook, name: str, promote: str | None, now: datetime, strategies: KnownStrategies
) -> Experiment:
    """Only a promotion can need anything. After an error, the rulebook must not be stored."""
    before = rulebook.slots.get(rulebook.experiment(name).slot)
    experiment = rulebook.stop(name, promote, now)
    if promote and before:
        for strategy in sorted(_served(rulebook.slot(experiment.slot)) - _served(before)):
            _require(strategy, experiment.variant(promote), strategies)
    return experiment


def _served(options: SlotOptions) -> set[str]:
    if options.off:
        return set()
    return {options.strategy, POPULAR} if options.fill else {options.strategy}


def _require(strategy: str, variant: Variant, strategies: KnownStrategies) -> None:
    if reason := strategies.why_not_built(strategy):
        raise invalid(f"the variant {variant.name} needs {strategy}, which is not built: {reason}")
