"""Why a store could not do as asked."""


class StoreError(Exception):
    """The message names the cause and the place."""


class NotBuiltError(StoreError):
    """The data set has no live generation."""

    def __init__(self, dataset: str) -> None:
        super().__init__(f"no {dataset} have been built into this store yet; run `tinyrec build`")
