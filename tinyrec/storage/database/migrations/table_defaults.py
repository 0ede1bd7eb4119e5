"""How every migration makes a table."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

BLOB = sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql")


def create(name: str, *parts: sa.schema.SchemaItem, with_rowid: bool = True) -> sa.Table:
    """MySQL commits each table as it is made, so a killed migration must be able to run again."""
    for part in parts:
        if isinstance(part, sa.Column) and isinstance(part.type, sa.String):
            # By bytes, so that no update of the server's locales can spoil an index.
            part.type = part.type.with_variant(sa.Text(collation="C"), "postgresql")
    return op.create_table(
        name, *parts, if_not_exists=True, mysql_engine="InnoDB", sqlite_with_rowid=with_rowid
    )


def numbers(*names: str, key: bool = False) -> list[sa.Column[int]]:
    return [
        sa.Column(name, sa.BigInteger, primary_key=key, nullable=False, autoincrement=False)
        for name in names
    ]


def binary(name: str, most: int, key: bool = False) -> sa.Column[bytes]:
    kind = sa.LargeBinary().with_variant(mysql.VARBINARY(most), "mysql")
    return sa.Column(name, kind, primary_key=key, nullable=False)


def add_column(table: str, column: sa.Column[bytes] | sa.Column[int]) -> None:
    """MySQL commits each column as it is added, so a killed migration must be able to run again."""
    if column.name not in (known["name"] for known in sa.inspect(op.get_bind()).get_columns(table)):
        op.add_column(table, column)
