"""What a kernel reads: each channel's records in one range of buckets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.arrays import Ints, order_by, slices_within
from mapreduce.contacts.block_files import BlockFile, Stretch, read_numbers, read_texts
from mapreduce.contacts.channels import TEXT, Channel


@dataclass(frozen=True)
class Inbox:
    """A kernel holds its records' numbers, and fetches long texts a block at a time.

    So a user with a million contacts costs a few numbers for each, however long their tweets are.
    """

    files: dict[str, list[BlockFile]]
    bounds: dict[str, Ints]
    """For each of a channel's files, the first row and the end."""
    block_bytes: int

    def columns(self, channel: Channel, *names: str) -> list[Any]:
        """Whole columns: numbers as NumPy's arrays, and text as Arrow's."""
        return _columns(channel, self._stretches(channel), names)

    def in_groups(self, channel: Channel, *names: str) -> Iterator[list[Any]]:
        """`columns`, about a block at a time. What was sent together stays together."""
        return (_columns(channel, group, names) for group in self._groups(channel))

    def text_lengths(self, channel: Channel) -> Ints:
        lengths = (np.diff(stretch.offsets) for stretch in self._stretches(channel))
        return np.concatenate([np.empty(0, np.int32), *lengths])

    def texts(self, channel: Channel, rows: Ints) -> pa.Array:
        """The texts of those rows of `columns`, in the order given."""
        first_group, *more = self._groups(channel) or [[]]
        if not more:
            return read_texts(channel, first_group).take(rows)
        order = order_by(rows)
        ascending, first, picked = rows[order], 0, []
        for group in (first_group, *more):
            end = first + sum(stretch.rows for stretch in group)
            wanted = ascending[slice(*ascending.searchsorted([first, end]))]
            picked.append(read_texts(channel, group if len(wanted) else []).take(wanted - first))
            first = end
        return pa.concat_arrays(picked).take(order_by(order))

    def _groups(self, channel: Channel) -> list[list[Stretch]]:
        stretches = self._stretches(channel)
        sizes = np.array([s.text_bytes + s.rows * channel.numbers.itemsize for s in stretches], int)
        return [stretches[some] for some in slices_within(sizes, self.block_bytes * 5 // 4)]

    def _stretches(self, channel: Channel) -> list[Stretch]:
        bounds = zip(self.files[channel.name], self.bounds[channel.name].tolist(), strict=True)
        return [Stretch(file, a, b, file.offsets(a, b)) for file, (a, b) in bounds if b > a]


def _columns(channel: Channel, stretches: Sequence[Stretch], names: Sequence[str]) -> list[Any]:
    numbers = read_numbers(channel, stretches)
    return [
        read_texts(channel, stretches) if name == TEXT else numbers[name].copy() for name in names
    ]
