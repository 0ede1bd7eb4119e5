"""Everything a driver needs to run the contact job."""

from bisect import bisect_left

from msgspec import Struct

from tinyrec.readers.tweets import StreamFormat

_OFFSET_BITS = 44


class ContactJob(Struct, frozen=True, kw_only=True):
    stream: StreamFormat
    max_bad: float
    """The share of bad records above which the job fails."""
    excluded: tuple[str, ...] = ()
    """Hashtags that add nothing to the hashtag score."""
    exclude_top: int = 0
    """So many of the most used are excluded as well."""
    files: tuple[str, ...] = ()
    """The name of every input, sorted."""

    def place_of(self, name: str, offset: int) -> int:
        """Where a piece starts in the whole input. Its line n is at that place plus n."""
        return (bisect_left(self.files, name) << _OFFSET_BITS) + offset
