"""Why a store could not do as asked."""

from hbase_schema.rows import CLICKS


class StoreError(Exception):
    """The message names the cause and the place."""


class NotBuiltError(StoreError):
    """The data set has no live generation."""

    def __init__(self, dataset: str) -> None:
        super().__init__(
            f"no {dataset} have been built into this store yet; run `{command(dataset, 'build')}`"
        )


class DamagedGenerationError(StoreError):
    """A generation's rows are not those that were written."""


def command(dataset: str, name: str) -> str:
    """What a user types to do `name` to a data set."""
    return f"tinyrec {name}" if dataset == CLICKS else f"tinyrec {dataset} {name}"
