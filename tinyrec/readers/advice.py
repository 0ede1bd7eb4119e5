"""What a message about a file tells its reader to do, in the words of each place that shows it.

Messages are plain text, since they are counted by their words and pass between processes. They
are written for the command line. Any part of one that names a flag comes from this table, so that
`reworded` can find that part again and say it for a page.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from string import Formatter
from typing import Literal, NamedTuple

from tinyrec.readers.roles import LABELS

Setting = Literal[
    "columns",
    "date_order",
    "decimal_mark",
    "timezone",
    "encoding",
    "currency",
    "attributes",
    "allows_shrinking",
    "allows_many_bad",
    "new_shops",
    "conflicts",
    "id_prefix",
    "events",
]
"""The controls of the console's form for uploads."""


@dataclass(frozen=True)
class Advice:
    """Each wording is a template. A page names a `{role}`, `{roles}` or `{other_role}` by label."""

    command: str
    page: str
    """For a page on which only the file can be changed."""
    setting: Setting | None = None
    form: str = ""
    """For a page that has a control for that setting."""

    def __call__(self, **values: object) -> str:
        return self.command.format(**values)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """A value that ends the template runs to the end of its line."""
        pattern = ""
        for words, name, _, _ in Formatter().parse(self.command):
            pattern += re.escape(words)
            if name and f"<{name}>" in pattern:
                pattern += f"(?P={name})"
            elif name:
                is_last = self.command.endswith(f"{{{name}}}")
                pattern += f"(?P<{name}>.+)" if is_last else f"(?P<{name}>(?s:.+?))"
        return re.compile(pattern)


_SAVE_AS_UTF8 = "save the file as UTF-8"
_CHOOSE_ENCODING = "choose the file's “Encoding”"
_WRITE_ISO_DATES = "write dates as 2025-03-14 09:30"

MAP_MISSING = Advice(
    "no column for {roles} among {names}. Map columns by name or position, as in --columns {pairs}",
    "no column is named for {roles}, among {names}. Rename the columns, as in shopid,itemid",
    "columns",
    "no column was recognised as {roles}. Choose from the file's columns",
)
MAP_OR_IGNORE = Advice(
    "Give --columns '{other_role}={name}' to use it, or --columns {role}=none to ignore it",
    "Rename it to {other_role_name} to use it, or take it out of the file",
    "columns",
    "Choose it as {other_role} to use it, or set {role} to “None” to ignore it",
)
MAP_FIELDS = Advice(
    "Map them, as in --columns title=NAME",
    "Name a column title",
    "columns",
    "Choose the column for “Title”, or for another of them",
)
MAP_LATE_KEY = Advice("map it with --columns", "give every record the same keys")
ONE_ROLE_A_COLUMN = Advice(
    "--columns gives one column two roles",
    "one column has two roles",
    "columns",
    "one column is chosen twice. Choose it once",
)
JOIN_DATE_AND_TIME = Advice(
    "join two columns with --columns time=DATE+TIME",
    _WRITE_ISO_DATES,
    "columns",
    "choose the column of dates as “Date”, and this one as “Time of day”",
)
IGNORE_STATUS = Advice(
    "Choose the rows to read with --where, or count them all with --columns {role}=none",
    "Take out the rows that are not sales, and then that column",
    "columns",
    "To count every row, set {role} to “None”. First take any that are not sales out of the file",
)
IGNORE_AVAILABILITY = Advice(
    "choose the rows with --where, or ignore the column with --columns available=none",
    "write yes or no, or take the column out of the file",
    "columns",
    "write yes or no, or set its column to “None”",
)
IGNORE_SHOP = Advice(
    "Give --columns shop=none",
    "Take the column of shops out of the file",
    "columns",
    "Set “Shop” to “None”",
)
ACCEPT_NEW_SHOPS = Advice(
    "For shops that are still to come, give --new-shops",
    "A shop can be named once it has orders or visits",
    "new_shops",
    "For shops that are still to come, tick “Accept new shops”",
)
GIVE_ENCODING = Advice("pass --encoding", _SAVE_AS_UTF8, "encoding", _CHOOSE_ENCODING)
GIVE_ITS_ENCODING = Advice("pass its --encoding", _SAVE_AS_UTF8, "encoding", _CHOOSE_ENCODING)
CHECK_ENCODING = Advice("check --encoding", _SAVE_AS_UTF8, "encoding", "choose another “Encoding”")
GIVE_UTF16 = Advice(
    "For UTF-16, pass --encoding utf-16",
    "Save it as UTF-8",
    "encoding",
    "If it was saved as Unicode text, set “Encoding” to UTF-16",
)
GIVE_TIME_FORMAT = Advice("pass --time-format", _WRITE_ISO_DATES)
NOT_A_TIME = Advice(
    "is neither an epoch number nor a date; pass --time-format",
    f"is not a date that can be read; {_WRITE_ISO_DATES}",
)
GIVE_DATE_ORDER = Advice(
    "pass --time-format {formats}",
    _WRITE_ISO_DATES,
    "date_order",
    "choose the “Order of dates”",
)
GIVE_DECIMAL_MARK = Advice(
    "pass --decimal-mark point or --decimal-mark comma",
    "write numbers with no mark between the thousands",
    "decimal_mark",
    "choose the “Decimal mark”",
)
CHECK_TIMEZONE = Advice(
    "Check --timezone.", "Check their time zone.", "timezone", "Check the “Time zone”."
)
ALLOW_MANY_BAD = Advice(
    "more than --max-bad {share}%:",
    "which is more than {share}%. Mend them in the file.",
    "allows_many_bad",
    "which is more than {share}%. Mend them, or tick “Skip bad rows, however many”.",
)
ALLOW_SHRINKING = Advice(
    "If it is, run this again with --min-share 0.",
    "",
    "allows_shrinking",
    "If it is, tick “Allow a much smaller catalog”.",
)
CHANGE_CURRENCY = Advice(
    "Choose the rows of one currency with --where, or give --currency if the shop has changed "
    "its own",
    "Keep the rows of one currency in the file",
    "currency",
    "Keep the rows of one currency in the file, or fill in “Currency” if the shop has changed "
    "its own",
)
KEEP_AS_TEXT = Advice(
    "To keep it as text, give --attributes '{name}:text'",
    "Mend that value",
    "attributes",
    "Mend that value, or untick {name} under “Keep for filters”",
)
ATTRIBUTE_IS_MISSING = Advice(
    "--attributes names {name}, and",
    "{name} is to be kept, and",
    "attributes",
    "{name} is ticked under “Keep for filters”, and",
)
NAME_EVENTS = Advice(
    "Say which are sales with --purchase, and which are returns with --refund.",
    "Call a sale purchase, and a return refund.",
    "events",
    "Name yours under “Events that are sales” and “Events that are returns”.",
)
SETTLE_CONFLICTS = Advice(
    "If the file is right, load it again with --conflicts replace, or if those are other sales, "
    "with --conflicts add.",
    "If the file is right, undo the earlier load first.",
    "conflicts",
    "If the file is right, or those are other sales, say so under “Where a row contradicts a "
    "stored sale”.",
)
ADD_CONFLICTS = Advice(
    "If they are other sales, give --conflicts add.",
    "If they are other sales, give them other ids.",
    "conflicts",
    "If they are other sales, say so under “Where a row contradicts a stored sale”.",
)
GIVE_ID_PREFIX = Advice(
    "give an --id-prefix.", "give them ids.", "id_prefix", "fill in “Name of this source”."
)
SEE_OLD_RANKS = Advice(
    "All are over a day old. To see ranks as they were: tinyrec serve --now {time}",
    "All of these orders are over a day old. Best sellers count only those of their own period.",
)

# The longest first, since one piece of advice may begin with another.
ALL = sorted(
    (one for one in [*globals().values()] if isinstance(one, Advice)),
    key=lambda one: -len(one.command),
)


class Reworded(NamedTuple):
    text: str
    settings: set[Setting]
    """Those that it tells the reader to change."""
    roles: set[str]
    """Those whose column it asks for."""


def reworded(message: str, has_form: bool) -> Reworded:
    """The message for a page. One that `has_form` has a control for every `Setting`."""
    settings, roles = set[Setting](), set[str]()
    for advice in ALL:
        for found in reversed([*advice.pattern.finditer(message)]):
            values = found.groupdict()
            asked = _roles_in(values.get("roles") or values.get("role", ""))
            other = values.get("other_role", "")
            values |= dict.fromkeys(("role", "roles"), _labels(asked))
            values |= {"other_role": _labels([other]), "other_role_name": other}
            wording = advice.form if has_form and advice.setting else advice.page
            message = message[: found.start()] + wording.format(**values) + message[found.end() :]
            roles.update(asked)
            settings.update([advice.setting] if advice.setting else [])
    return Reworded(message, settings, roles)


def _roles_in(text: str) -> list[str]:
    """As in `time, item=Artikel`."""
    return [role for part in text.split(", ") if (role := part.partition("=")[0]) in LABELS]


def _labels(roles: Iterable[str]) -> str:
    return " or ".join(f"“{LABELS.get(role, role)}”" for role in roles)
