"""Keep the catalog up with a feed, at a path or a URL, and record how that goes for `doctor`."""

import hashlib
import http.client
import tempfile
import time
import urllib.error
import urllib.request
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from msgspec import Struct, convert, structs

from tinyrec.catalog.file_loads import LoadedItems, loading
from tinyrec.catalog.product_files import ProductFiles
from tinyrec.catalog.products import Key, Product
from tinyrec.catalog.stored_catalog import changing
from tinyrec.catalog.updates import Updater
from tinyrec.readers.columns import MissingColumnError
from tinyrec.readers.errors import InputError, check_share, refusal
from tinyrec.readers.files import find_files
from tinyrec.readers.inputs import GivenFiles
from tinyrec.storage.database import load_log
from tinyrec.storage.database.checkpoints import CheckpointGroup
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import sales_checkpoints

MAX_FEED_BYTES = 4 << 30

_TIMEOUT_SECONDS = 60
_LONGEST_DOWNLOAD_SECONDS = 3600
_UNDO_SECONDS = 7 * 86_400
_BLOCK_BYTES = 1 << 20


class FeedStatus(Struct, frozen=True):
    name: str
    """A URL has neither its password nor its query here."""
    every: float | None = None
    """Seconds. None for a feed that is read once at a time."""
    tried_at: float = 0
    read_at: float = 0
    error: str = ""
    items: int = 0
    last_items: tuple[Key, ...] = ()
    ended_its_line: bool = False
    items_last_tried: int = 0
    """How many the last reading had, even if it was refused."""
    is_forgotten: bool = False
    id: str = ""


def feed_statuses(database: Database) -> list[FeedStatus]:
    statuses = convert(_statuses(database).read(), list[FeedStatus])
    return [status for status in statuses if not status.is_forgotten]


@dataclass(frozen=True)
class Feed:
    source: str
    database: Database
    every: float | None = None

    @property
    def is_url(self) -> bool:
        return self.source.lower().startswith(("http://", "https://"))

    @property
    def name(self) -> str:
        if not self.is_url:
            return str(Path(self.source).absolute()).encode(errors="replace").decode()
        parts = urlsplit(self.source)
        steps = (step if len(step) < 24 else f"{step[:4]}..." for step in parts.path.split("/"))
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{'/'.join(steps)}"

    @property
    def id(self) -> str:
        whole = self.source.rpartition("@")[2] if self.is_url else self.name
        return hashlib.sha256(whole.encode(errors="replace")).hexdigest()[:8]

    def forget(self) -> bool:
        """Return whether it was known."""
        was_known = any(status.id == self.id for status in feed_statuses(self.database))
        if was_known:
            with self.database.writing() as connection, changing(connection) as writer:
                Updater(writer, None).change_others((), self._released)
            self._record(FeedStatus(self.name, is_forgotten=True))
        return was_known

    def pull(
        self,
        files: GivenFiles,
        read: Callable[[GivenFiles], ProductFiles],
        *,
        is_whole: bool,
        min_share: float,
        currency: str = "",
        public: Sequence[str] = (),
    ) -> LoadedItems:
        """Read it once. After an InputError nothing has changed, and the error is on record."""
        known = (status for status in feed_statuses(self.database) if status.id == self.id)
        status = next(known, FeedStatus(self.name))
        status = structs.replace(status, every=self.every, tried_at=time.time(), error="")
        try:
            try:
                products = self._read(files, read)
            except MissingColumnError as error:
                if not status.read_at:
                    raise
                doubt = f"{self.name} has other columns than before, and may be an error page"
                raise InputError(f"{doubt}. {error}") from None
            last, status = status, structs.replace(status, items_last_tried=len(products))
            if min_share:
                _check_not_cut_off(products, last, min_share if is_whole else 0)
            with loading(self.database, "feed", [self.name]) as load:
                load.settle(products, currency, public)
                products.also = {"feeds": {self.id: True} if is_whole else {}}
                load.store(products, files.progress)
                if is_whole:
                    load.updater.change_others(products, self._withdrawn)
                    if products.has_shop_export:
                        load.hide_unknown_items()
                load.finish(str(load.writer.counts))
                load_log.forget_changes(load.writer.connection, "feed", time.time() - _UNDO_SECONDS)
        except InputError as error:
            self._record(structs.replace(status, error=str(error)[:1000]))
            raise
        self._record(
            structs.replace(
                status,
                read_at=status.tried_at,
                items=len(products),
                last_items=tuple(products.last),
                ended_its_line=not products.ends_within_line,
            )
        )
        return load.outcome(products.report, self.database)

    def _withdrawn(self, product: Product) -> Product:
        if self.id not in product.feeds:
            return product
        return structs.replace(product, feeds=product.feeds | {self.id: False})

    def _released(self, product: Product) -> Product:
        """What the feed had lost stays off sale, until any other load or feed describes it."""
        others = {feed: has_it for feed, has_it in product.feeds.items() if feed != self.id}
        is_lost = not product.feeds.get(self.id, True)
        return structs.replace(product, feeds=others, dropped=product.dropped or is_lost)

    def _read(self, files: GivenFiles, read: Callable[[GivenFiles], ProductFiles]) -> ProductFiles:
        if not self.is_url:
            before = _sizes_and_times(self.source)
            products = read(replace(files, patterns=[self.source]))
            if _sizes_and_times(self.source) != before:
                raise InputError(f"{self.name}: was being written while it was read")
            return products
        with tempfile.TemporaryDirectory(prefix="tinyrec-feed-") as folder:
            path = self._download(Path(folder))
            try:
                return read(replace(files, patterns=[str(path)]))
            except InputError as error:
                error.args = (str(error).replace(str(path), self.name),)
                raise

    def _download(self, folder: Path) -> Path:
        parts = urlsplit(self.source)
        login, _, host = parts.netloc.rpartition("@")
        try:
            request = urllib.request.Request(parts._replace(netloc=host).geturl())
            request.add_header("User-Agent", "tinyrec")
            if login:  # a redirect to another host must not take it along
                secret = b64encode(unquote(login).encode()).decode()
                request.add_unredirected_header("Authorization", f"Basic {secret}")
            with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                suffix = PurePosixPath(urlsplit(response.url).path).suffix[:8]
                suffix = ".gz" if response.headers["Content-Encoding"] == "gzip" else suffix
                _save(response, path := folder / f"feed{suffix}")
        except urllib.error.HTTPError as error:
            error.close()
            raise InputError(f"{self.name}: answered {error.code} {error.reason}") from None
        except http.client.IncompleteRead:
            raise InputError(f"{self.name}: was cut off before its end") from None
        except (ValueError, http.client.InvalidURL):  # whose messages quote the address
            raise InputError(f"{self.name}: is no valid URL") from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise InputError(f"{self.name}: cannot be fetched: {cause}") from None
        return path

    def _record(self, status: FeedStatus) -> None:
        _statuses(self.database).write([self.id], structs.replace(status, id=self.id))


def _save(response: http.client.HTTPResponse, path: Path) -> None:
    deadline = time.monotonic() + _LONGEST_DOWNLOAD_SECONDS
    with path.open("wb") as file:
        while block := response.read1(_BLOCK_BYTES):
            if file.write(block) and file.tell() > MAX_FEED_BYTES:
                raise OSError(f"it has more than {MAX_FEED_BYTES >> 30} GiB")
            if time.monotonic() > deadline:
                raise TimeoutError("it takes more than an hour")
    if response.length:
        raise http.client.IncompleteRead(b"")


def _check_not_cut_off(products: ProductFiles, last: FeedStatus, min_share: float) -> None:
    """A file of lines reads as well when it is cut off, so it is compared with the last one."""
    if products.ends_within_line and last.ended_its_line:
        raise refusal("the feed seems cut off: its last line has no line end, as it had before")
    check_share(len(products), last.items, min_share, "items", "the feed when it was last read")
    is_shorter = min_share and len(products) < last.items
    if is_shorter and not any(key in products for key in last.last_items):
        raise refusal("the feed seems cut off: it lacks all of the items that it ended with before")
    # A shop may really remove its last item, so a second reading of the same size is believed.
    if (
        is_shorter
        and last.last_items[-1] not in products
        and len(products) != last.items_last_tried
    ):
        raise InputError(
            "the feed seems cut off: it lacks the item that it ended with before. Nothing has "
            "changed. If the next reading is the same, it will be loaded"
        )


def _sizes_and_times(pattern: str) -> list[tuple[int, int]]:
    try:
        return [(one.st_size, one.st_mtime_ns) for one in map(Path.stat, find_files([pattern]))]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def _statuses(database: Database) -> CheckpointGroup:
    return CheckpointGroup(database, sales_checkpoints, ["feeds"])
