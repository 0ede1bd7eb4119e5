"""The limit on how much smaller new data may be than the data that it replaces.

A file that was cut off reads as well as a whole one, so its size is the only sign.
"""

from tinyrec.readers.errors import InputError

DEFAULT_MIN_SHARE = 0.5


def refusal(problem: str) -> InputError:
    return InputError(
        f"{problem}. Nothing has changed. Check that the input is whole and is read as you "
        "mean. If it is, run this again with --min-share 0."
    )


def check_share(size: int, old_size: int, min_share: float, what: str, where: str) -> None:
    """Raise InputError if `size` of `what` is under that share of the `old_size` in `where`."""
    if size < min_share * old_size:
        raise refusal(
            f"this would leave {size:,} {what}, {size / old_size:.1%} of the {old_size:,} in "
            f"{where}, which is under {100 * min_share:g}%"
        )
