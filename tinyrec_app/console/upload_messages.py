"""What the routes for uploads take and give, and what a mixer asks of the process that loads."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tinyrec.readers.advice import Setting
from tinyrec.readers.report import Finding
from tinyrec.serving.http_messages import ErrorBody

MAX_FILES = 1000
PROGRESS_FILE = "progress.json"
RETENTION = "the time for which orders are kept"
Kind = Literal["products", "orders"]
_Name = Annotated[str, Meta(min_length=1, max_length=1000)]


class UploadSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to read and store the files. What is for the other kind of file is ignored."""

    columns: dict[str, _Name] = {}
    date_order: Literal["", "dmy", "mdy", "ymd"] = ""
    decimal_mark: Literal["", "point", "comma"] = ""
    timezone: _Name = "UTC"
    encoding: Annotated[str, Meta(max_length=40)] = ""
    allows_many_bad: bool = False
    # Of products.
    currency: Annotated[str, Meta(max_length=40)] = ""
    attributes: tuple[_Name, ...] = ()
    is_whole: bool = False
    allows_shrinking: bool = False
    new_shops: bool = False
    # Of orders.
    conflicts: Literal["keep", "replace", "add"] = "keep"
    id_prefix: Annotated[str, Meta(max_length=32)] = ""
    purchase_events: tuple[_Name, ...] = ()
    refund_events: tuple[_Name, ...] = ()
    counts_in_results: Annotated[
        bool | None,
        Meta(description="Whether recent orders become events. By default, while a test runs."),
    ] = None


class UploadForm(Struct, frozen=True):
    """The parts of the body. Each file is a part named `file`, with its file name."""

    file: list[bytes]
    settings: UploadSettings = UploadSettings()


class RoleColumns(Struct, frozen=True):
    role: str
    label: str
    is_required: bool
    columns: list[str]


class FileGroup(Struct, frozen=True):
    """Files whose columns have the same roles."""

    first: str
    files: int
    export: str
    """Empty unless they were recognised as a platform's export."""
    columns: list[str]
    roles: list[RoleColumns]


class SampleProduct(Struct, frozen=True):
    shopid: str
    itemid: str
    title: str
    picture: str
    brand: str
    category: tuple[str, ...]
    price: float | None
    old_price: float | None
    stock: int | None
    available: bool
    attributes: dict[str, str]


class SampleSale(Struct, frozen=True):
    line: int
    time: datetime
    shopid: str
    itemid: str
    title: str
    picture: str
    quantity: int
    price: float | None
    order: str
    buyer: str
    is_cancelled: bool


class ProductCounts(Struct, frozen=True):
    added: int
    changed: int
    removed: int
    unavailable: int
    """Of those in the files."""
    items: int
    """All that the catalog has afterwards."""
    currency: str
    sample: list[SampleProduct]


class OrderCounts(Struct, frozen=True):
    added: int
    known: int
    replaced: int
    taken_back: int
    returns: int
    first: datetime | None
    last: datetime | None
    sample: list[SampleSale]
    recent: int
    """Orders since tracking began that reports and experiments lack."""
    counts_in_results: bool
    """Whether the load counts those there, which no undo takes back."""


class UploadReport(Struct, kw_only=True):
    """What a load did, or what it would do."""

    problem: str = ""
    """Why the files cannot be loaded as they are read now. Only a preview has one."""
    load: int | None = None
    groups: list[FileGroup] = []
    spare_columns: list[str] = []
    """Those that can be kept as attributes."""
    known_attributes: list[str] = []
    """Those of them that the catalog has already."""
    advised: list[Setting] = []
    """The settings that its messages tell the person to change."""
    asked_roles: list[str] = []
    records: int = 0
    products: ProductCounts | None = None
    orders: OrderCounts | None = None
    left_out: dict[str, int] = {}
    bad: dict[str, Finding] = {}
    doubts: dict[str, Finding] = {}
    conflicts: Finding | None = None
    notes: list[str] = []


class UndoneLoad(Struct, frozen=True):
    undone: int
    left: int
    """Changes that a later load has changed again, and that stay."""
    later_loads: list[int]
    """Those whose files may have said the same, which is then gone too."""


class UploadProgress(Struct, frozen=True):
    stage: str = ""
    """Empty if no such upload is under way on this host."""
    share: float = 0


class UploadTask(Struct, frozen=True, tag=True):
    kind: Kind
    is_preview: bool
    content_type: str


class UndoTask(Struct, frozen=True, tag=True):
    load: int


class Job(Struct, frozen=True, kw_only=True):
    """The first line of the process's input. The request's body follows it."""

    task: UploadTask | UndoTask
    folder: str
    store_url: str
    database_url: str
    copies: str
    retain_days: int | None


class Outcome(Struct, frozen=True):
    reply: UploadReport | None = None
    undone: UndoneLoad | None = None
    error: ErrorBody | None = None
