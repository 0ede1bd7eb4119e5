"""The ways in which input is refused: a whole file, one value, or data that has shrunk too much.

A file that was cut off reads as well as a whole one, so its size is the only sign.
"""

from tinyrec.readers import advice

DEFAULT_MIN_SHARE = 0.5
DEFAULT_MAX_BAD = 0.05


class InputError(Exception):
    """The input cannot be used. The message names the cause and the place."""


class NothingUsableError(InputError):
    """The files were read to their end, and had no record to use."""


class BadValueError(ValueError):
    """One value cannot be used. The message is the reason its record is counted under."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.detail = detail
        """What is said of this value alone, after the value."""


def refusal(problem: str) -> InputError:
    return InputError(
        f"{problem}. Nothing has changed. Check that the input is whole and is read as you "
        f"mean. {advice.ALLOW_SHRINKING()}"
    )


def check_share(size: int, old_size: int, min_share: float, what: str, where: str) -> None:
    """Raise InputError if `size` of `what` is under that share of the `old_size` in `where`."""
    if size < min_share * old_size:
        raise refusal(
            f"this would leave {size:,} {what}, {size / old_size:.1%} of the {old_size:,} in "
            f"{where}, which is under {100 * min_share:g}%"
        )
