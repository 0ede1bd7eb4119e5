"""Find the files a user means, and open them whatever their compression."""

import bz2
import glob
import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any

from tinyrec.readers.errors import InputError

NO_FILES = "no files to read (names starting _ or . are passed over)"

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open}


def find_files(patterns: Iterable[str]) -> list[Path]:
    """Expand files, globs and folders. A file named twice, by any route, is listed once."""
    found: dict[Path, Path] = {}
    for pattern in patterns:
        files = [file for match in _matches(pattern) for file in _files_at(match)]
        if not files:
            raise InputError(f"{pattern}: {NO_FILES}")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def is_passed_over(path: str, pattern: str) -> bool:
    """Whether a name in the path is hidden, and the pattern did not ask for it."""
    typed = [part for part in pattern.split("/") if is_hidden(part)]
    hidden = filter(is_hidden, path.split("/"))
    return not all(any(fnmatchcase(name, part) for part in typed) for name in hidden)


def is_hidden(name: str) -> bool:
    """`hadoop fs -put` gives a file that suffix until it is whole."""
    return name.startswith(("_", ".")) or name.endswith("._COPYING_")


def compressed_opener(path: str) -> Callable[..., Any] | None:
    """The `open` of the compression that a file's name asks for, if any."""
    return _OPENERS.get(Path(path).suffix.lower())


def is_compressed(path: str) -> bool:
    return compressed_opener(path) is not None


@contextmanager
def open_bytes(path: str) -> Iterator[tuple[IO[bytes], Callable[[], int]]]:
    """Yield the file's decompressed bytes, and a function giving the position on disk."""
    decompress = compressed_opener(path) or nullcontext
    try:
        with Path(path).open("rb") as file, decompress(file) as stream:
            yield stream, file.tell
    except EOFError:
        raise InputError(f"{path}: the compressed file is cut short; copy it again") from None
    except zlib.error as error:
        raise InputError(f"{path}: the compressed file is damaged ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None


def _matches(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    if path.exists():
        return [path]
    # Path.glob takes no absolute patterns.
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not matches:
        raise InputError(f"{pattern}: no such file or folder")
    return [match for match in matches if not is_passed_over(str(match), str(path))]


def _files_at(path: Path) -> Iterator[Path]:
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if not is_hidden(child.name):
                yield from _files_at(child)
    elif path.is_file():
        yield path
    else:
        raise InputError(f"{path}: not a regular file; save a pipe's output to a file first")
