"""Why a backup could not be made or restored."""


class BackupError(Exception):
    """The message names the cause and the place."""
