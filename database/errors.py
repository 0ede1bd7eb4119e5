"""How the database fails."""

PASSING_MYSQL_ERRORS = {1040, 1053, 1205, 1213, 1927, 2002, 2003, 2006, 2013}
"""Too many connections, shutting down, lock timeout, deadlock, killed, and being cut off."""


class DatabaseError(Exception):
    """The message names the database, without its password, and the cause."""


class UnreachableError(DatabaseError):
    """The database is away or busy, so trying again may work."""
