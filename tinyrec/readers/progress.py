"""What long work tells whoever is watching."""

from typing import Protocol


class Progress(Protocol):
    def begin(self, stage: str, total: int) -> None: ...

    def advance(self, amount: int) -> None: ...


class Unwatched:
    def begin(self, stage: str, total: int) -> None:
        pass

    def advance(self, amount: int) -> None:
        pass
