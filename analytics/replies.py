"""A report as JSON, and as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Sequence

import msgspec

from analytics.figures import COUNTS, RATES
from analytics.reports import Row
from readers.spreadsheets import as_text

encode = msgspec.json.Encoder(decimal_format="number").encode


def as_csv(by: Sequence[str], rows: Sequence[Row]) -> bytes:
    """With a byte order mark, without which Excel misreads all but ASCII."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*by, *COUNTS, *RATES])
    for row in rows:
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in row.values())
    return text.getvalue().encode("utf-8-sig")
