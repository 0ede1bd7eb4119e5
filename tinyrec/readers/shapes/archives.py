"""Zip files: an archive of data files, or a workbook. Each is measured before it is unpacked."""

import re
import zipfile
from pathlib import Path, PurePosixPath

from tinyrec.readers.errors import InputError
from tinyrec.readers.files import NO_FILES, DataFile, is_hidden

MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
MAX_MEMBERS = 1000
MAX_ARCHIVE_BYTES = 16 << 30
MAX_WORKBOOK_BYTES = 512 << 20
MAX_RATIO = 200
_SMALL_BYTES = 32 << 20
_WORKBOOK_PART = "xl/workbook.xml"
_OTHER_DOCUMENTS = {
    "content.xml": "an OpenDocument file",
    "xl/workbook.bin": "a binary Excel workbook",
    "Index/Document.iwa": "a Numbers workbook",
    "word/document.xml": "a Word document",
}
_NO_DATA = re.compile(r"(?i)(readme|licen[cs]e|manifest)\b.*|.*\.(pdf|md|png|jpe?g)")


def files_in(path: Path) -> list[DataFile]:
    """The files of an archive, or the file itself if it is none. A workbook is none."""
    with path.open("rb") as file:
        if not file.read(4).startswith(MAGIC):
            return [DataFile(str(path))]
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(f"{path}: the workbook or zip file is cut short or damaged") from None
    names = {member.filename for member in members}
    for part in names & _OTHER_DOCUMENTS.keys():
        raise InputError(f"{path}: is {_OTHER_DOCUMENTS[part]}; save it as .xlsx or CSV")
    _check_limits(path, members, _WORKBOOK_PART in names)
    if _WORKBOOK_PART in names:
        return [DataFile(str(path))]
    sizes = {member.filename: member.compress_size for member in members}
    data = (name for name in sorted(names) if _is_data(PurePosixPath(name)))
    files = [DataFile(str(path), name, member_size=sizes[name]) for name in data]
    if not files:
        raise InputError(f"{path}: the archive has {NO_FILES}")
    return files


def _is_data(name: PurePosixPath) -> bool:
    return not (any(map(is_hidden, name.parts)) or _NO_DATA.fullmatch(name.name))


def _check_limits(path: Path, members: list[zipfile.ZipInfo], is_workbook: bool) -> None:
    """`zipfile` gives no more of a member than its stated size, so those sizes can be trusted."""
    what, most = ("workbook", MAX_WORKBOOK_BYTES) if is_workbook else ("archive", MAX_ARCHIVE_BYTES)
    size = sum(member.file_size for member in members)
    if len(members) > MAX_MEMBERS:
        fault = f"has {len(members):,} files, and the limit is {MAX_MEMBERS:,}"
    elif size > most:
        fault = f"unpacks to {size >> 20:,} MiB, and the limit is {most >> 20:,} MiB"
    elif size > max(_SMALL_BYTES, MAX_RATIO * path.stat().st_size):
        fault = f"unpacks to {size >> 20:,} MiB, and the limit is {MAX_RATIO} times its own size"
    elif any(member.flag_bits & 1 for member in members):
        fault = "has a password"
    else:
        return
    raise InputError(
        f"{path}: the {what} {fault}; {'save it as CSV' if is_workbook else 'unpack it'}"
    )
