"""Marks that leave some cases of a test to scripts/test-release, so that CI stays quick."""

import pytest


def on_release(*values, **details):
    """A case that only a release runs."""
    return pytest.param(*values, marks=pytest.mark.release, **details)


def server_on_release(name):
    """A case on a real server that only a release runs."""
    return pytest.param(name, marks=[pytest.mark.servers, pytest.mark.release])


_ON_MARIADB = pytest.param("mariadb", marks=pytest.mark.servers)

on_mariadb_and_postgresql = pytest.mark.parametrize(
    "any_sql_server", [_ON_MARIADB, server_on_release("postgresql")], indirect=True
)
postgresql_in_ci = pytest.mark.parametrize(
    "new_database",
    [
        "sqlite",
        _ON_MARIADB,
        server_on_release("mysql"),
        pytest.param("postgresql", marks=pytest.mark.servers),
    ],
    indirect=True,
)
mysql_on_release = pytest.mark.parametrize(
    "any_sql_server", [_ON_MARIADB, *map(server_on_release, ["mysql", "postgresql"])], indirect=True
)
hbase_and_mysql_on_release = pytest.mark.parametrize(
    "any_store",
    ["sqlite", _ON_MARIADB, server_on_release("hbase"), server_on_release("mysql")],
    indirect=True,
)
