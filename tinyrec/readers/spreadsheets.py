"""What a spreadsheet would make of a cell."""

import re

FORMULA = re.compile(r"(?![-+]?[0-9.]+\Z)[-+=@\t\r]")
# Where lists are written with semicolons, a spreadsheet begins a new cell at each, even in CSV.
_MAY_BEGIN_ONE = re.compile(rf'(?:\A|(?<=[;\t\r\n]))(?=[ "]*{FORMULA.pattern})')


def as_text(cell: str) -> str:
    """With a `'` before whatever might be run as a formula."""
    return _MAY_BEGIN_ONE.sub("'", cell)
