"""The catalog as a build's job is given it: an Arrow stream with a row for each product.

`item` is `shop NUL item`, `text` is a packed vector, and `added` is in microseconds, or 0 for a
product that cannot be shown as new.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from tinyrec.catalog.products import Product
from tinyrec.catalog.terms import TermCounter, weigh
from tinyrec.ranking.texts import WEIGHTED
from tinyrec.readers.progress import Progress
from tinyrec.readers.times import SECOND

_SCHEMA = pa.schema(
    {"item": pa.string(), "title": pa.string(), "added": pa.int64(), "text": pa.binary()}
)
_BATCHES_MEASURED = 4
"""How rare a term is comes from the first products, so that the catalog is read only once."""


def write_texts(batches: Iterable[list[Product]], path: Path, progress: Progress) -> bool:
    """Return whether there was any product to write."""
    counter = TermCounter()
    counted = ((some, counter.count(some)) for some in _described(batches, progress))
    if not (first := list(islice(counted, _BATCHES_MEASURED))):
        return False
    among = sum(len(some) for some, _ in first)
    terms, frequencies = np.unique(np.concatenate([c.terms for _, c in first]), return_counts=True)
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, _SCHEMA) as writer:
        for some, counts in chain(first, counted):
            at = terms.searchsorted(counts.terms).clip(max=len(terms) - 1)
            known = np.where(terms[at] == counts.terms, frequencies[at], 1)
            sizes, entries = weigh(counts, known, among, len(some))
            bounds = (np.append(0, sizes.cumsum()) * WEIGHTED.itemsize).astype(np.int32)
            buffers = [None, pa.py_buffer(bounds), pa.py_buffer(entries.tobytes())]
            columns = [
                ["\0".join(one.key) for one in some],
                [one.title for one in some],
                [SECOND * (one.added or 0) * one.is_available for one in some],
                pa.Array.from_buffers(pa.binary(), len(some), buffers),
            ]
            writer.write_table(pa.table(columns, _SCHEMA))
    return True


def _described(batches: Iterable[list[Product]], progress: Progress) -> Iterator[list[Product]]:
    for batch in batches:
        if some := [one for one in batch if (one.title or one.category) and not one.alias_of]:
            yield some
        progress.advance(len(batch))
