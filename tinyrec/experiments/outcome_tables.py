"""An experiment that was run elsewhere, from a table with a row for each person."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.experiments.analysis import Analysis
from tinyrec.experiments.inference import Estimate, estimate
from tinyrec.readers.errors import BadValueError, InputError
from tinyrec.readers.inputs import FileKind, GivenFiles, InputFiles
from tinyrec.readers.outcomes import ROLES, WITHOUT, OutcomeReader, read_variant
from tinyrec.readers.report import Report

MAX_VARIANTS = 20
USUAL_CONTROL = "control"


class OutcomeTable(NamedTuple):
    estimates: dict[str, Estimate]
    """By variant, in the order of their names."""
    report: Report

    def names(self, control: str | None) -> list[str]:
        """The control first."""
        if control is None:
            control = next((n for n in self.estimates if n.casefold() == USUAL_CONTROL), None)
        elif control not in self.estimates:
            with suppress(BadValueError):
                control = read_variant(control)
        if control is None or control not in self.estimates:
            raise InputError(f"--control must name one of the variants, which are {self._found}")
        return list(dict.fromkeys([control, *self.estimates]))

    def analysis(self, names: list[str], split: Mapping[str, int], min_lift: float) -> Analysis:
        """With no `split`, the variants were meant to be of one size."""
        if split and self.estimates.keys() - split.keys():
            raise InputError(f"--split must name each of the variants, which are {self._found}")
        # One that was planned and has nobody is the worst of uneven splits, so it stays.
        names = list(dict.fromkeys([*names, *split]))
        if len(names) < 2:
            raise InputError(f"there is only the variant {self._found}, so nothing to compare")
        estimates = [self.estimates.get(name, Estimate()) for name in names]
        return Analysis(names, [split.get(name, 1) for name in names], estimates, min_lift)

    @property
    def _found(self) -> str:
        return ", ".join(map(repr, self.estimates))


def read_table(files: GivenFiles) -> OutcomeTable:
    inputs = InputFiles(files, FileKind("person", "Reading the people", ROLES, WITHOUT))
    reader, parts, names = OutcomeReader(), [], set[str]()
    for _, batch, piece in inputs.batches():
        parts.append(part := reader.read(batch, piece))
        names.update(pc.unique(part["variant"]).to_pylist())
        if len(names) > MAX_VARIANTS:
            raise InputError(f"{piece.path}: has over {MAX_VARIANTS} variants. Check --columns")
    rows = pa.concat_tables(parts)
    groups = {name: rows.filter(pc.field("variant") == name) for name in sorted(names)}
    estimates = {
        name: estimate(group["metric"].to_numpy(), group["per"].to_numpy())
        for name, group in groups.items()
    }
    return OutcomeTable(estimates, inputs.report)
