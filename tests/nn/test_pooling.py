"""Pooling of 1 to 3 axes, and the indices of the maxima, against PyTorch."""

import numpy as np
import pytest
from arrays import make, read
from fused_cases import without_kernels
from torch_twins import assert_close, compare, grid, normal, torch, twins

from xtensor import nn
from xtensor.nn import functional as F

SHAPES = {1: (2, 3, 11), 2: (2, 2, 7, 8), 3: (2, 2, 6, 7, 5)}
RANKS = pytest.mark.parametrize("rank", SHAPES)


def windows(rank):
    uneven = {"kernel_size": (3, 2, 4)[:rank], "stride": (2, 1, 3)[:rank]}
    whole = {"kernel_size": SHAPES[rank][2:]}
    each = [{"kernel_size": 2}, uneven, {**uneven, "padding": (1, 0, 2)[:rank]}, whole]
    return [{**options, "ceil_mode": ceil} for options in each for ceil in (False, True)]


def sizes(rank):
    return [1, 3, 13, (4, 2, 5)[:rank]] + [(None, 4, 1)[:rank]] * (rank > 1)


def max_pools(rank, **more):
    dilated = {"kernel_size": 2, "stride": 1, "padding": 1, "dilation": (3, 2, 2)[:rank]}
    for options in [*windows(rank), dilated]:
        yield twins(f"MaxPool{rank}d", (), options | more)
    for size in sizes(rank):
        yield twins(f"AdaptiveMaxPool{rank}d", (size,), more)


def avg_pools(rank):
    counts = grid(count_include_pad=[True, False]) + [{"divisor_override": 5}] * (rank > 1)
    for options in windows(rank):
        for count in counts:
            yield twins(f"AvgPool{rank}d", (), options | count)
    for size in sizes(rank):
        yield twins(f"AdaptiveAvgPool{rank}d", (size,))


@RANKS
def test_maxima_with_many_ties(rank):
    for own, other in max_pools(rank):
        compare(own, other, normal(*SHAPES[rank]).round())
        compare(own, other, normal(*SHAPES[rank][1:]), layout="reversed")


@RANKS
def test_averages(rank):
    for own, other in avg_pools(rank):
        compare(own, other, normal(*SHAPES[rank]))
        compare(own, other, normal(*SHAPES[rank][1:]), layout="reversed")


@RANKS
@pytest.mark.parametrize("kernels", [True, False])
def test_indices_of_ties_infinities_and_nans(rank, kernels):
    x = normal(*SHAPES[rank]).round()
    x[0, 0], x[1, 0][x[1, 0] > 0], x[1, 1][x[1, 1] > 0] = -np.inf, np.nan, np.inf
    for own, other in max_pools(rank, return_indices=True):
        if kernels:
            found = own(make(x))
        else:
            with without_kernels():
                found = own(make(x))
        for y, expected in zip(found, other(torch.tensor(x)), strict=True):
            assert_close(y, expected)


@RANKS
def test_maxima_that_come_with_indices_have_gradients(rank):
    for own, other in max_pools(rank, return_indices=True):
        values = [lambda x, pool=pool: pool(x)[0] for pool in (own, other)]
        compare(*values, normal(*SHAPES[rank]).round())


def test_a_window_of_only_padding_has_no_index():
    y, indices = F.max_pool3d(make(np.ones((1, 2, 1, 1))), (1, 1, 2), 1, (0, 0, 1), 2, False, True)
    assert read(y).ravel().tolist() == [-np.inf] * 2
    assert read(indices).ravel().tolist() == [-1, -1]


@RANKS
def test_an_empty_batch(rank):
    x = np.zeros((0, *SHAPES[rank][1:]))
    for own, other in [*max_pools(rank), *avg_pools(rank)][::3]:
        compare(own, other, x)
    for own, other in max_pools(rank, return_indices=True):
        assert_close(own(make(x))[1], other(torch.tensor(x))[1])


def test_the_average_of_a_volume_is_rounded_once_and_does_not_overflow():
    x = normal(*SHAPES[3]).astype("float16")
    expected = torch.nn.functional.avg_pool3d(torch.tensor(x).double(), 2).half()
    assert_close(F.avg_pool3d(make(x), 2), expected, 0)
    large = make(np.full((1, 2, 2, 2), 3e38, "float32"))
    assert F.avg_pool3d(large, 2, divisor_override=8).item() == np.float32(3e38)


def test_a_max_pool_from_before_return_indices():
    pool = nn.MaxPool2d(2)
    del pool.return_indices
    assert pool([[[1, 2], [4, 3]]]).tolist() == [[[4]]]


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("max_pool1d: input must be .batch, channels, length", lambda x: F.max_pool1d(x, 2)),
        ("avg_pool3d: kernel_size must be one integer or three", lambda x: F.avg_pool3d(x, (2, 2))),
        ("max_pool3d: a kernel .* does not fit", lambda x: F.max_pool3d(x, 3)),
        ("adaptive_max_pool2d: output_size", lambda x: F.adaptive_max_pool2d(x, (1, 2, 3))),
    ],
)
def test_refusals(message, call):
    with pytest.raises(ValueError, match=message):
        call(make(np.ones((1, 2, 4, 4))))
