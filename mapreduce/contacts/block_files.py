"""A channel's blocks on disk, and the inbox through which a kernel reads a range of buckets.

A file has its records' buckets, where each one's text starts, their numbers, and their texts.
Mapping Arrow's own files took a sixth of the job's time, since every partition opens every file.
"""

import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapreduce.arrays import offsets_of, slices_within
from mapreduce.contacts.channels import TEXT, Channel
from mapreduce.errors import JobError
from tinyrec.ranking.sorting import Ints, order_by

_BUCKET_BYTES, _OFFSET_BYTES = 2, 4


class BlockFile(NamedTuple):
    path: str
    rows: int

    def buckets(self) -> Ints:
        return self.read_into(np.empty(self.rows, np.uint16), 0)

    def offsets(self, start: int, stop: int) -> Ints:
        """Where those rows' texts start, and where the last one ends."""
        position = _BUCKET_BYTES * self.rows + _OFFSET_BYTES * start
        return self.read_into(np.empty(stop - start + 1, np.int32), position)

    @property
    def numbers_at(self) -> int:
        return _BUCKET_BYTES * self.rows + _OFFSET_BYTES * (self.rows + 1)

    def read_into(self, array: NDArray[Any], position: int) -> NDArray[Any]:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            if os.preadv(descriptor, [array.data], position) != array.nbytes:
                raise JobError(f"{self.path}: is cut short")
        finally:
            os.close(descriptor)
        return array


class RowRange(NamedTuple):
    """Some rows of a file."""

    file: BlockFile
    start: int
    stop: int
    offsets: Ints

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def text_bytes(self) -> int:
        return int(self.offsets[-1] - self.offsets[0])


@dataclass(frozen=True)
class Spill:
    folder: Path

    def send(self, channel: Channel, block: pa.Table) -> None:
        if not len(block):
            return
        numbers = np.empty(len(block), channel.numbers)
        for name in channel.number_names:
            numbers[name] = block[name].to_numpy()
        offsets, text = np.zeros(len(block) + 1, np.int32), b""
        if channel.has_text:
            texts = block[TEXT].chunk(0)
            offsets[:] = offsets_of(texts)
            text = texts.buffers()[2][offsets[0] : offsets[-1]]
        path = self.folder / f"{secrets.token_hex(8)}-{len(block)}.{channel.name}"
        with path.open("wb") as file:
            file.writelines([block["bucket"].to_numpy(), (offsets - offsets[0]).data, numbers.data])
            file.write(text)

    def files(self, channel: Channel) -> list[BlockFile]:
        paths = sorted(self.folder.glob(f"*.{channel.name}"))
        return [BlockFile(str(path), int(path.stem.partition("-")[2])) for path in paths]


def read_numbers(channel: Channel, stretches: Sequence[RowRange]) -> NDArray[np.void]:
    numbers, done = np.empty(sum(stretch.rows for stretch in stretches), channel.numbers), 0
    for file, start, stop, _ in stretches:
        position = file.numbers_at + start * numbers.itemsize
        file.read_into(numbers[done : (done := done + stop - start)].view(np.uint8), position)
    return numbers


def read_texts(channel: Channel, stretches: Sequence[RowRange]) -> pa.Array:
    data = np.empty(sum(stretch.text_bytes for stretch in stretches), np.uint8)
    ends, done = [np.zeros(1, np.int64)], 0
    for stretch in stretches:
        file, first = stretch.file, int(stretch.offsets[0])
        ends.append(stretch.offsets[1:].astype(np.int64) + (done - first))
        position = file.numbers_at + file.rows * channel.numbers.itemsize + first
        file.read_into(data[done : (done := done + stretch.text_bytes)], position)
    offsets = np.concatenate(ends)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers).cast(pa.binary())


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

    def _groups(self, channel: Channel) -> list[list[RowRange]]:
        stretches = self._stretches(channel)
        sizes = np.array([s.text_bytes + s.rows * channel.numbers.itemsize for s in stretches], int)
        return [stretches[some] for some in slices_within(sizes, self.block_bytes * 5 // 4)]

    def _stretches(self, channel: Channel) -> list[RowRange]:
        bounds = zip(self.files[channel.name], self.bounds[channel.name].tolist(), strict=True)
        return [RowRange(file, a, b, file.offsets(a, b)) for file, (a, b) in bounds if b > a]


def _columns(channel: Channel, stretches: Sequence[RowRange], names: Sequence[str]) -> list[Any]:
    numbers = read_numbers(channel, stretches)
    return [
        read_texts(channel, stretches) if name == TEXT else numbers[name].copy() for name in names
    ]
