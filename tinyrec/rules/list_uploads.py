"""An uploaded list of items to hide, and what the routes say about one."""

from itertools import islice
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from tinyrec.readers.errors import InputError
from tinyrec.readers.report import Finding
from tinyrec.serving.arguments import invalid

if TYPE_CHECKING:
    from tinyrec.readers.items import ShopCheck
    from tinyrec.rules.hidden_files import ItemFile

_SAMPLE = 100


class HiddenItem(Struct, frozen=True):
    shopid: str
    itemid: str


class ListPreview(Struct, frozen=True):
    rows: int
    items: Annotated[int, Meta(description="How many it would hide.")]
    sample: Annotated[list[HiddenItem], Meta(description="The first of those.")]
    columns: list[str]
    goes_by_stock: Annotated[bool, Meta(description="Otherwise, every row is hidden.")]
    bad: dict[str, Finding]
    doubts: dict[str, Finding]

    @classmethod
    def of(cls, file: "ItemFile") -> "ListPreview":
        report, layout = file.report, file.first_layout
        return cls(
            report.records,
            len(file.items),
            [HiddenItem(*item) for item in islice(file.items, _SAMPLE)],
            list(layout.shape.names),
            not layout.lacks("available"),
            report.bad,
            report.doubts,
        )


class LoadedList(Struct, frozen=True):
    items: int
    added: int
    removed: int
    bad: dict[str, Finding]
    doubts: dict[str, Finding]
    load: Annotated[int, Meta(description="By which it can be undone.")]


def read_upload(name: str, body: bytes, stock_column: str, check_shops: "ShopCheck") -> "ItemFile":
    """Its messages are worded for a page. The readers are imported here, since they are large."""
    from tinyrec.readers.uploaded_files import uploaded_file
    from tinyrec.rules.hidden_files import read_items

    try:
        with uploaded_file(name, body) as upload:
            files = upload.files.with_columns({"available": stock_column} if stock_column else {})
            file = read_items(files).checked(check_shops)
    except InputError as error:
        raise invalid(str(error)) from None
    report = file.report
    report.bad, report.doubts = map(upload.worded_findings, (report.bad, report.doubts))
    return file
