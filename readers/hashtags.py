"""A list of hashtags, one on each line."""

import io
import re
from typing import NamedTuple

from readers.errors import InputError
from readers.files import open_bytes
from readers.report import PieceReport

MAX_LIST_BYTES = 16 << 20
_NEVER_IN_A_HASHTAG = re.compile(r"""[\s,;"'#]""")


class HashtagList(NamedTuple):
    hashtags: list[str]
    """In lower case, without their `#`, and sorted."""
    report: PieceReport


def read_hashtags(path: str) -> HashtagList:
    with open_bytes(path) as (stream, _):
        content = stream.read(MAX_LIST_BYTES + 1)
    if len(content) > MAX_LIST_BYTES:
        raise InputError(f"{path}: a list of hashtags may have {MAX_LIST_BYTES >> 20} MiB")
    try:
        lines = list(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as that") from None
    if b"\0" in content:
        raise InputError(f"{path}: looks like UTF-16; save it as UTF-8")
    hashtags, report = set(), PieceReport(path=path, start=0)
    for number, line in enumerate(lines, 1):
        hashtags.add(hashtag := line.strip().lstrip("#\uff03").lower())
        if _NEVER_IN_A_HASHTAG.search(hashtag):
            report.doubt("more than a hashtag on a line", number, repr(hashtag))
    return HashtagList(sorted(hashtags - {""}), report)
