"""What a table's follower keeps in its checkpoint."""

from collections.abc import Iterator

from msgspec import Struct, structs

from polling.table import Stretch

_MOST_SPANS = 200  # so that the checkpoint fits a TEXT column


class Span(Struct, frozen=True, array_like=True):
    """The rows after the span before it, and how many of them were there when last looked at."""

    through: int | float | str
    rows: int


class Sighting(Struct, frozen=True):
    """How far the cursor had come, as a number that sorts like it, at a time on our own clock."""

    rank: int | float
    at: float


class Progress(Struct, frozen=True):
    """Version 1 was a bare position: the end of what had settled."""

    version: int = 2
    settled: tuple[Span, ...] = ()
    sighting: Sighting | None = None

    @property
    def end(self) -> int | float | str | None:
        return self.settled[-1].through if self.settled else None

    def stretches(self) -> Iterator[tuple[Stretch, int]]:
        """Each span, with its number of rows."""
        after = None
        for span in self.settled:
            yield Stretch(after, span.through), span.rows
            after = span.through

    def extended(self, span: Span) -> "Progress":
        """With too many spans, the two neighbours that have the fewest rows become one."""
        spans = [*self.settled, span]
        if len(spans) > _MOST_SPANS:
            at = min(range(len(spans) - 1), key=lambda n: spans[n].rows + spans[n + 1].rows)
            spans[at : at + 2] = [Span(spans[at + 1].through, spans[at].rows + spans[at + 1].rows)]
        return structs.replace(self, settled=tuple(spans))

    def recounted(self, stretch: Stretch, rows: int) -> "Progress":
        spans = (Span(s.through, rows) if s.through == stretch.through else s for s in self.settled)
        return structs.replace(self, settled=tuple(spans))
