"""The catalog as a job has it: the table that `tinyrec/catalog/build_texts.py` writes."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.rows import SEPARATOR
from mapreduce.arrays import index_in
from mapreduce.spill import map_table
from tinyrec.ranking.sorting import Ints

PRODUCTS = "catalog.products"
"""Its name in the job's folder."""


def catalog_in(folder: Path) -> pa.Table | None:
    return map_table(folder / PRODUCTS) if (folder / PRODUCTS).exists() else None


def item_parts(ids: pa.Array) -> pa.Array:
    """The ids without their shops."""
    return pc.list_element(pc.split_pattern(ids, SEPARATOR, max_splits=1), 1)


def rows_in_catalog(ids: pa.Array, catalog: pa.Table) -> Ints:
    """A shop's own row, or else that of every shop, or else -1."""
    known = catalog["item"].combine_chunks()
    own = index_in(ids, known)
    shared = index_in(pc.binary_join_element_wise("", item_parts(ids), SEPARATOR), known)
    return np.where(own >= 0, own, shared)
