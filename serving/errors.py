"""Why a server cannot start, or cannot answer."""

from enum import StrEnum


class Code(StrEnum):
    INVALID_ARGUMENT = "invalid_argument"
    NOT_BUILT = "not_built"
    UNAVAILABLE = "unavailable"


class StartError(Exception):
    pass


class ServiceError(Exception):
    """A refusal, in terms that both gRPC and HTTP can carry."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
