"""How the database fails."""

LOCK_SECONDS = 120
"""How long a writer waits for its turn."""

READ_ONLY_MYSQL_ERRORS = {1290, 1792, 1836}
"""What a former primary says after a failover. Only a new connection can reach the new one."""

PASSING_MYSQL_ERRORS = {
    *(1040, 1053, 1205, 1213, 1927, 2002, 2003, 2006, 2013),
    *READ_ONLY_MYSQL_ERRORS,
}
"""Too many connections, shutting down, lock timeout, deadlock, killed, cut off, and read-only."""

FULL_MYSQL_ERRORS = {1021, 1114, 3675}
DAMAGED_MYSQL_ERRORS = {1034, 1194, 1195, 1712, 1812, 1877, 1932}

WAY_OUT_OF_LOSS = (
    "Put it back, or run `tinyrec restore FILE` or `tinyrec database restore FILE`. "
    "To go on without what it held, run `tinyrec database start-afresh`"
)


class DatabaseError(Exception):
    """The message names the database, without its password, and the cause."""


class UnreachableError(DatabaseError):
    """The database is away or busy, so trying again may work."""


class FullError(DatabaseError):
    """A server's disk has no room."""


class DamagedTableError(DatabaseError):
    """A server cannot read one of its tables."""


class LostError(DatabaseError):
    """There was a database, and it is gone or another has taken its place."""
