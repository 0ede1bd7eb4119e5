"""A channel's blocks on disk, laid out so that a range of buckets is three plain reads.

A file has its records' buckets, where each one's text starts, their numbers, and their texts.
Mapping Arrow's own files took a sixth of the job's time, since every partition opens every file.
"""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapreduce.arrays import Ints, offsets_of
from mapreduce.contacts.channels import TEXT, Channel
from mapreduce.errors import JobError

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


class Stretch(NamedTuple):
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


def read_numbers(channel: Channel, stretches: Sequence[Stretch]) -> NDArray[np.void]:
    numbers, done = np.empty(sum(stretch.rows for stretch in stretches), channel.numbers), 0
    for file, start, stop, _ in stretches:
        position = file.numbers_at + start * numbers.itemsize
        file.read_into(numbers[done : (done := done + stop - start)].view(np.uint8), position)
    return numbers


def read_texts(channel: Channel, stretches: Sequence[Stretch]) -> pa.Array:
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
