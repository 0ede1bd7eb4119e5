"""The table of strategies and their sources.

Each module here has a `STRATEGY`. A new module is thereby in requests, slots, explanations,
OpenAPI, `evaluate` and the console.
"""

from importlib import import_module
from pkgutil import iter_modules

from mixer.source import Source, Strategy
from tinyrec.ranking.lists import BUILT_STRATEGIES, DEGREE

_found: dict[str, Strategy] = {
    strategy.name: strategy
    for module in iter_modules(__path__, f"{__name__}.")
    for strategy in [import_module(module.name).STRATEGY]
}

STRATEGIES = {name: _found[name] for name in (*BUILT_STRATEGIES, *_found)}
"""By name. Those that a build makes come first."""
DEFAULT_STRATEGY = STRATEGIES[DEGREE]
SOURCES: dict[str, Source] = {
    source.name: source
    for strategy in STRATEGIES.values()
    for source in (*strategy.sources, *strategy.fill)
}
