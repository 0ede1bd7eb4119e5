"""Blocks on disk, and one range of buckets read out of them."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.arrays import BUCKETS, Ints, bucket_rows, in_groups, order_by
from mapreduce.contacts.channels import Channel
from mapreduce.spill import map_table, write_table


@dataclass(frozen=True)
class Spill:
    folder: Path

    def send(self, channel: Channel, block: pa.Table) -> None:
        if len(block):
            write_table(self.folder / f"{secrets.token_hex(8)}.{channel.name}", block)

    def files(self, channel: Channel) -> list[Path]:
        return sorted(self.folder.glob(f"*.{channel.name}"))

    def bytes_by_bucket(self, channel: Channel) -> Ints:
        """As if a block's records were all of one size."""
        weights = np.zeros(BUCKETS)
        for block in map(map_table, self.files(channel)):
            counts = np.bincount(block["bucket"].to_numpy(), minlength=BUCKETS)
            weights += counts * (block.get_total_buffer_size() / len(block))
        return np.ceil(weights).astype(np.int64)


@dataclass(frozen=True)
class Inbox:
    """A kernel holds its records' numbers, and fetches their texts a block at a time.

    So a user with a million contacts costs a few numbers for each, however long their tweets are.
    """

    files: dict[str, list[Path]]
    buckets: range
    block_bytes: int

    def columns(self, channel: Channel, *names: str) -> list[Any]:
        """Whole columns: numbers as NumPy's arrays, and anything else as Arrow's."""
        copies = [
            [pa.concat_arrays(block[name].chunks) for name in names]
            for block in self._blocks(channel)
        ]
        nothing = [pa.array([], channel.schema.field(name).type) for name in names]
        joined = map(pa.concat_arrays, zip(nothing, *copies, strict=True))
        return [c.to_numpy() if pa.types.is_integer(c.type) else c for c in joined]

    def text_lengths(self, channel: Channel) -> Ints:
        texts = (block["text"].chunk(0) for block in self._blocks(channel))
        return np.concatenate([np.empty(0, np.int32), *(np.diff(offsets_of(t)) for t in texts)])

    def texts(self, channel: Channel, rows: Ints) -> pa.Array:
        """The texts of those rows of `columns`, in the order given."""
        order = order_by(rows)
        ascending, first, picked = rows[order], 0, [pa.array([], pa.binary())]
        for block in self._blocks(channel):
            start, stop = ascending.searchsorted([first, first + len(block)])
            picked.append(block["text"].chunk(0).take(ascending[start:stop] - first))
            first += len(block)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return pa.concat_arrays(picked).take(ranks)

    def groups(self, channel: Channel) -> Iterator[pa.Table]:
        """All the records, in tables of about `block_bytes`. No block is split between two."""
        copies = (
            pa.table([pa.concat_arrays(c.chunks) for c in block.columns], schema=block.schema)
            for block in self._blocks(channel)
        )
        for group in in_groups(copies, self.block_bytes):
            yield pa.concat_tables(group).combine_chunks()

    def _blocks(self, channel: Channel) -> Iterator[pa.Table]:
        """Each is mapped until it is dropped, so a caller copies what it keeps."""
        for path in self.files[channel.name]:
            block = map_table(path)
            if len(own := block[bucket_rows(block["bucket"].chunk(0).to_numpy(), self.buckets)]):
                yield own


def offsets_of(texts: pa.Array) -> Ints:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
