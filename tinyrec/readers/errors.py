"""The two ways reading goes wrong: for a whole file, or for one value."""


class InputError(Exception):
    """The input cannot be used. The message names the cause and the place."""


class BadValueError(ValueError):
    """One value cannot be used. The message is the reason its record is counted under."""
