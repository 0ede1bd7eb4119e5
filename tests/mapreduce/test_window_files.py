import numpy as np
import pyarrow as pa
import pytest

from mapreduce.clicks.windows import Windows, share_items, windows_in
from mapreduce.spill import write_table


def windows_of(items):
    """Each item has one window, which holds only its own click."""
    each = np.arange(len(items), dtype=np.int32)
    ones = np.ones_like(each)
    return Windows(pa.array(items), each, each.astype(np.uint16), each, each, ones, ones)


@pytest.mark.parametrize(
    ("most_bytes", "shared"),
    [
        pytest.param(10_000, True, id="all blocks at once"),
        pytest.param(400, True, id="a few blocks at a time"),
        pytest.param(200, False, id="too many items, found halfway"),
    ],
)
def test_windows_keep_their_items_whether_or_not_the_catalogue_fits(tmp_path, most_bytes, shared):
    random = np.random.default_rng(0)
    blocks = [[str(item) for item in random.permutation(50)[:20]] for _ in range(10)]
    paths = [tmp_path / f"{n}.windows" for n in range(len(blocks))]
    for path, items in zip(paths, blocks, strict=True):
        write_table(path, windows_of(items).as_table())
    share_items(paths, most_bytes)
    for windows, items in zip(windows_in(paths, range(5, 15)), blocks, strict=True):
        assert windows.shares_items is shared
        assert windows.items.take(windows.item).to_pylist() == items[5:15]
        assert windows.items.take(windows.clicks).to_pylist() == items[5:15]
        everything = sorted(set().union(*blocks))
        assert windows.items.to_pylist() == (everything if shared else items[5:15])
