"""Values that can be read, but may not be what the user meant."""

import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers.advice import GIVE_TIME_FORMAT
from tinyrec.readers.batch import Sieve
from tinyrec.readers.times import QUARTER_HOUR, YEAR_1990
from tinyrec.readers.values import as_bytes, as_mask

_PLACEHOLDERS = ("n/a", "N/A", "#N/A", "nan", "NaN", "None", "null", "NULL", "\\N", "undefined")


def doubt_ids(sieve: Sieve, role: str, ids: pa.Array) -> None:
    spaced = pc.or_(pc.starts_with(ids, " "), pc.ends_with(ids, " "))
    sieve.doubt(role, "has a space at one end, kept as part of the id", as_mask(spaced))
    formula = pc.starts_with(ids, '="')
    sieve.doubt(role, "is a spreadsheet formula, kept whole as the id", as_mask(formula))
    placeholder = pc.is_in(ids, pa.array(_PLACEHOLDERS, pa.string()))
    advice = "pass --anonymous ',NA,null,VALUE'" if role == "user" else "check the export"
    sieve.doubt(role, f"is used as an id; if it means none, {advice}", as_mask(placeholder))


def doubt_times(sieve: Sieve, written: pa.Array, times: pa.Array, if_bare: str) -> None:
    """`if_bare` is what follows from a date with no time of day."""
    known = (times.fill_null(YEAR_1990) if times.null_count else times).to_numpy()
    sieve.doubt("time", f"falls before 1990; if misread, {GIVE_TIME_FORMAT()}", known < YEAR_1990)
    if not pa.types.is_integer(written.type) and (bare := known % QUARTER_HOUR == 0).any():
        dates = as_bytes(written.filter(bare))
        bare[bare] = as_mask(pc.match_substring_regex(dates, r"^\d+[-/.]\d+[-/.]\d+$"))
        sieve.doubt("time", f"has no time of day, so {if_bare}", bare)
