"""The values that describe an experiment. None is a setting, since each experiment has its own."""

import re
from typing import NamedTuple

import click

from tinyrec.cli import values
from tinyrec.cli.values import Parsed


class TypedVariant(NamedTuple):
    name: str
    options: dict[str, object]


class TypedSplit(NamedTuple):
    """Weights, in the order of the variants unless they have names."""

    weights: list[int]
    names: list[str]

    def by_name(self, in_order: list[str]) -> dict[str, int]:
        if len(self.weights) != len(names := self.names or in_order):
            message = f"give a weight for each of {', '.join(in_order)}"
            raise click.BadParameter(message, param_hint="'--split'")
        return dict(zip(names, self.weights, strict=True))


def _variant(text: str) -> TypedVariant:
    name, _, rest = values.utf8(text).partition(":")
    options: dict[str, object] = {}
    for pair in values.words(rest) if rest else ():
        option, equals, value = (part.strip() for part in pair.partition("="))
        options[option.replace("-", "_")] = value if equals else True
    return TypedVariant(name.strip(), options)


def _split(text: str) -> TypedSplit:
    parts = [re.fullmatch(r"(?:(.*?\S) *= *)?([1-9]\d{0,8})%?", one) for one in values.words(text)]
    found = [part for part in parts if part]
    names = [part[1] for part in found if part[1]]
    if len(found) < len(parts) or (names and len(set(names)) < len(parts)):
        raise ValueError(f"{text!r} is not whole weights above 0, such as 90,10 or a=90,b=10")
    return TypedSplit([int(part[2]) for part in found], names)


def _lift(text: str) -> float:
    if (lift := values.share(text)) < 0.001:
        raise ValueError(f"{text!r} is too small to find: give 0.1% or more")
    return lift


VARIANT = Parsed("NAME[:OPTION=VALUE,...]", _variant)

split_option = click.option(
    "--split",
    type=Parsed("WEIGHT,...", _split),
    help="Each variant's planned share of people: 90,10 with the control first, or a=90,b=10. "
    "Without it, they are even.",
)
min_lift_option = click.option(
    "--min-lift",
    type=Parsed("SHARE", _lift),
    default="5%",
    show_default=True,
    help="The smallest lift worth finding. It sets how many people are needed.",
)
