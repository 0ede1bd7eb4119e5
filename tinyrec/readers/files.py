"""Find the files a user means, and open them whatever their compression."""

import glob
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from msgspec import Struct

from tinyrec.readers.errors import InputError

NO_FILES = "no files to read (names starting _ or . are passed over)"

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_MODULES = {".gz": "gzip", ".bz2": "bz2", ".zst": _ZSTD, ".zstd": _ZSTD}


class DataFile(Struct, frozen=True):
    """A file on disk, or a member of a zip file."""

    path: str
    member: str = ""
    recode_from: str | None = None
    """Set unless the text is UTF-8 with LF or CRLF line ends, which is read as it lies."""
    member_size: int = 0

    @property
    def name(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def is_packed(self) -> bool:
        return bool(self.member) or is_compressed(self.path)

    @property
    def splittable(self) -> bool:
        return self.recode_from is None and not self.is_packed

    @property
    def size(self) -> int:
        """On disk."""
        return self.member_size if self.member else Path(self.path).stat().st_size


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
    module = _MODULES.get(Path(path).suffix.lower())
    return import_module(module).open if module else None


def is_compressed(path: str) -> bool:
    return Path(path).suffix.lower() in _MODULES


@contextmanager
def open_bytes(path: str, member: str = "") -> Iterator[tuple[IO[bytes], Callable[[], int]]]:
    """Yield the decompressed bytes, and a function that says how far on disk they have come."""
    name, start = DataFile(path, member).name, 0
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = (file := stack.enter_context(Path(path).open("rb")))
            if member:
                archive = stack.enter_context(zipfile.ZipFile(file))
                stream, start = stack.enter_context(archive.open(member)), file.tell()
            if decompress := compressed_opener(name):
                stream = stack.enter_context(decompress(stream))
            yield stream, lambda: file.tell() - start
    except EOFError:
        raise InputError(f"{name}: the compressed file is cut short; copy it again") from None
    except damage_errors() as error:
        raise InputError(f"{name}: the compressed file is damaged ({error})") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from None


def damage_errors() -> tuple[type[Exception], ...]:
    """What a decompressor raises for bad data. zipfile has the third for a method that it lacks."""
    zstd = (sys.modules[_ZSTD].ZstdError,) if _ZSTD in sys.modules else ()
    return zlib.error, zipfile.BadZipFile, NotImplementedError, *zstd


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
