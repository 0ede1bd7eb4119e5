"""What a store's tables are called in HBase. No part of a name but the last holds a dot."""

import re
from typing import NamedTuple

DEFAULT_PREFIX = "tinyrec"
PREFIX = re.compile(r"(\w{1,64}:)?\w[\w-]{0,63}", re.ASCII)
"""It may begin with a namespace."""

CATALOG_FAMILY = "c"
CATALOG_COLUMN = f"{CATALOG_FAMILY}:state"


class Tables(NamedTuple):
    prefix: str
    dataset: str

    @property
    def catalog(self) -> str:
        """It has a row for each data set."""
        return f"{self.prefix}.catalog"

    def name(self, generation_id: str, table: str) -> str:
        return f"{self.prefix}.{self.dataset}.{generation_id}.{table}"

    def generation_of(self, name: str) -> str | None:
        own = re.escape(f"{self.prefix}.{self.dataset}.")
        match = re.fullmatch(own + r"(\d{8}-\d{6}-[0-9a-f]{6})\.\w+", name)
        return match[1] if match else None
