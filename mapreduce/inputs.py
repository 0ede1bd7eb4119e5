"""A job's files on this machine, and each task's share of them."""

from collections.abc import Iterable

from tinyrec.readers.files import find_files
from tinyrec.readers.layouts import Format, Layout
from tinyrec.readers.pieces import Piece, cut

READ_TASKS_PER_WORKER = 4

_SMALLEST_PIECE = 1 << 20
_LARGEST_PIECE = 256 << 20


def find_layouts(patterns: Iterable[str], form: Format) -> dict[str, Layout]:
    """Look at the start of every file, so that a wrong one fails the job before it begins."""
    return form.layouts_of([path.absolute() for path in find_files(patterns)])


def share_out(layouts: dict[str, Layout], tasks: int) -> list[list[Piece]]:
    """Cut large files and gather small ones, for about `tasks` tasks of even size."""
    size = sum(layout.shape.file.size for layout in layouts.values())
    task_bytes = min(max(size // tasks + 1, _SMALLEST_PIECE), _LARGEST_PIECE)
    pieces = [piece for name, layout in layouts.items() for piece in cut(name, layout, task_bytes)]
    shares: list[list[Piece]] = []
    room = 0
    for piece in sorted(pieces, key=lambda piece: -piece.size):
        if piece.size > room:
            shares.append([])
            room = task_bytes
        shares[-1].append(piece)
        room -= piece.size
    return shares
