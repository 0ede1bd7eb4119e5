"""How the database fails."""

READ_ONLY_MYSQL_ERRORS = {1290, 1792, 1836}
"""What a former primary says after a failover. Only a new connection can reach the new one."""

PASSING_MYSQL_ERRORS = {
    *(1040, 1053, 1205, 1213, 1927, 2002, 2003, 2006, 2013),
    *READ_ONLY_MYSQL_ERRORS,
}
"""Too many connections, shutting down, lock timeout, deadlock, killed, cut off, and read-only."""


class DatabaseError(Exception):
    """The message names the database, without its password, and the cause."""


class UnreachableError(DatabaseError):
    """The database is away or busy, so trying again may work."""
