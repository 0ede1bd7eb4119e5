"""What the contact job counts as it goes."""

from collections.abc import Iterable

from msgspec import Struct, field

_SUMS = ("tweets", "repeats", "replies", "retweets", "users", "pairs")


class Tally(Struct, kw_only=True):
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


def total(tallies: Iterable[Tally]) -> Tally:
    parts = [Tally(), *tallies]
    return Tally(
        **{name: sum(getattr(part, name) for part in parts) for name in _SUMS},
        most_contacts=max(part.most_contacts for part in parts),
        most_used=max(part.most_used for part in parts),
    )
