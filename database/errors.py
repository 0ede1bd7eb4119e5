"""How the database fails."""


class DatabaseError(Exception):
    """The message names the database, without its password, and the cause."""


class UnreachableError(DatabaseError):
    """The database is away or busy, so trying again may work."""
