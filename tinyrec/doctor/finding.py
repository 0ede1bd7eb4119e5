"""The outcome of one check."""

from typing import Literal

from msgspec import Struct

CHECK_SECONDS = 5


class Finding(Struct, frozen=True):
    status: Literal["ok", "warning", "failed"]
    subject: str
    message: str
    advice: str = ""
