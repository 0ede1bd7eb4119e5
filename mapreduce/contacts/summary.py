"""What the contact job counts as it goes, and reports when it has finished."""

from collections.abc import Iterable

from msgspec import Struct, field

from tinyrec.readers.errors import InputError
from tinyrec.readers.report import Finding, Report, count_line, describe

_SUMS = ("tweets", "repeats", "replies", "retweets", "users", "pairs")

_MOST_USED_KEPT = 20
_FAR_TOO_MANY = 0.2
_WHAT_IS_READ = (
    "Each line must be a tweet of Twitter's API v1.1, with `id`, `created_at`, `text`, `user`, "
    "`entities.hashtags`, and a `lang` that is in --languages."
)


class ContactTally(Struct, kw_only=True):
    tweets: int = 0
    repeats: int = 0
    replies: int = 0
    retweets: int = 0
    users: int = 0
    pairs: int = 0
    most_contacts: tuple[int, int] = (0, 0)
    """How many, and whose."""
    most_used: list[tuple[str, int]] = field(default_factory=list)
    """The hashtags of `--exclude-top`, and their uses. Whoever knows them knows them all."""


def total(tallies: Iterable[ContactTally]) -> ContactTally:
    parts = [ContactTally(), *tallies]
    return ContactTally(
        **{name: sum(getattr(part, name) for part in parts) for name in _SUMS},
        most_contacts=max(part.most_contacts for part in parts),
        most_used=max(part.most_used for part in parts),
    )


class Busiest(Struct, frozen=True):
    user_id: str
    contacts: int


class ContactSummary(Struct, frozen=True, kw_only=True):
    records: int
    tweets: int
    replies: int
    retweets: int
    users: int
    """Those who have a contact."""
    pairs: int
    most_contacts: Busiest | None
    most_used: dict[str, int]
    """The first hashtags of `--exclude-top`."""
    left_out: dict[str, int]
    unreadable: dict[str, Finding]
    """Left out too, and not bad."""
    bad: dict[str, Finding]
    doubts: dict[str, Finding]
    hints: list[str]


def check_report(report: Report, max_bad: float) -> None:
    """Raise InputError, saying where the records went, for too many bad ones or no good one."""
    report.check_bad_share(max_bad)
    if not report.records:
        raise InputError("no usable tweet: the input holds no records")
    if report.records <= sum(report.left_out.values()) + report.bad_records + _unreadable(report):
        lines = [count_line(count, reason) for reason, count in sorted(report.left_out.items())]
        lines += describe(report.excused | report.bad)
        heading = f"no usable tweet: of {report.records:,} records,"
        raise InputError("\n".join([heading, *lines, _WHAT_IS_READ]))


def summarise(report: Report, tally: ContactTally) -> ContactSummary:
    left_out = report.left_out | ({"duplicate": tally.repeats} if tally.repeats else {})
    contacts, user = tally.most_contacts
    hints = []
    if (share := _unreadable(report) / report.records) > _FAR_TOO_MANY:
        hints.append(f"{share:.0%} of the lines are not JSON objects. Are all the files tweets?")
    if not tally.pairs:
        hints.append("No tweet is a reply or a retweet, so nobody has a contact.")
    return ContactSummary(
        records=report.records,
        tweets=tally.tweets,
        replies=tally.replies,
        retweets=tally.retweets,
        users=tally.users,
        pairs=tally.pairs,
        most_contacts=Busiest(str(user), contacts) if contacts else None,
        most_used=dict(tally.most_used[:_MOST_USED_KEPT]),
        left_out=dict(sorted(left_out.items(), key=lambda entry: (-entry[1], entry[0]))),
        unreadable=report.excused,
        bad=report.bad,
        doubts=report.doubts,
        hints=hints,
    )


def _unreadable(report: Report) -> int:
    return sum(finding.count for finding in report.excused.values())
