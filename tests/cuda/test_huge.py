"""Arrays past 2**31 elements, which only a real GPU gets through."""

import pytest

import xtensor as xt

pytestmark = pytest.mark.real_gpu
SIZE = 2**31 + 4099


def test_map_reduce_scan_gather_compaction_and_top_k():
    x = xt.zeros(SIZE, dtype=xt.int8)
    x[-2] = 3
    assert xt.sum(x[::-1] + 1).item() == SIZE + 3
    assert xt.argmax(x).item() == xt.nonzero(x)[0].item() == SIZE - 2
    assert xt.cumulative_sum(x, dtype=xt.int8)[-3:].tolist() == [0, 3, 3]
    x[[SIZE - 1]] = 2
    assert x[[SIZE - 2, -1, 0]].tolist() == [3, 2, 0]
    assert xt.top_k(x, 3).indices.tolist() == [SIZE - 2, SIZE - 1, 0]
    del x
    xt.cuda.empty_cache()
