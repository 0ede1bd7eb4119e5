"""The one error that a call can end in."""


class TinyrecError(Exception):
    """The server refused a call, or gave no answer to it.

    `code` is the server's own, such as `invalid_argument`, or one of these:

    - `timeout`: the call's time ran out.
    - `unreachable`: the connection failed.
    - `bad_reply`: the answer was not tinyrec's, as with a redirect or a proxy's error page.
    - `queue_full` and `closed`: an event could not be queued.

    `status` is the HTTP status, or None if there was no answer. `retry_after` is the seconds for
    which the server asked to be left alone.
    """

    def __init__(
        self, code: str, message: str, status: int | None = None, retry_after: float = 0
    ) -> None:
        super().__init__(code, message, status, retry_after)
        self.code = code
        self.message = message
        self.status = status
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.status or ''} {self.code}: {self.message}".lstrip()

    @property
    def is_temporary(self) -> bool:
        """Whether the same call may succeed in a moment."""
        if self.status is None:
            return self.code in ("timeout", "unreachable")
        return (self.status in (408, 429) or self.status >= 500) and self.code != "not_built"
