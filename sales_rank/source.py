"""The shop's own table of sales."""

from collections.abc import Mapping

from database.connections import Database
from polling.table import Table
from readers.columns import ColumnChoice
from readers.sales import ROLES, WITHOUT


class Source(Table):
    def __init__(
        self,
        database: Database,
        table: str,
        columns: Mapping[str, str],
        cursor: str | None,
        since: str | None,
    ) -> None:
        super().__init__(database, table, ColumnChoice(ROLES, columns), cursor, since)
        self.table = table
        if len(self.key) == 1:
            self.columns.setdefault("id", self.key[0])
        identity = {self.columns.get(role) for role in ("id", "shop", "item")}
        if not (self.key and identity.issuperset(self.key)):
            self._shared_id = self.columns.get("id")

    @property
    def may_reread_old_rows(self) -> bool:
        return self.has_row_ids

    def describe(self) -> list[str]:
        without = WITHOUT | ({"id": "a sale is known by its primary key"} if self.key else {})
        absent = [effect for role, effect in without.items() if role not in self.columns]
        warning = "Warning: with no id or primary key, a row that is updated counts again."
        return self._describe(absent, [] if self.has_row_ids else [warning])
