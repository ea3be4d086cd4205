"""`interpolate` and the pixel shuffles against PyTorch."""

from functools import partial

import numpy as np
import pytest
from arrays import make, read
from torch_twins import assert_close, compare, grid, need_recent_torch, normal, torch, twins

import xtensor as xt
from xtensor.nn import functional as F

SHAPES = {1: (2, 3, 9), 2: (2, 2, 5, 8), 3: (1, 2, 4, 5, 6)}
CORNERS = [False, True]
MODES = [
    *[(rank, {"mode": mode}) for rank in SHAPES for mode in ("nearest", "nearest-exact", "area")],
    *[(1, how) for how in grid(mode=["linear"], align_corners=CORNERS)],
    *[(3, how) for how in grid(mode=["trilinear"], align_corners=CORNERS)],
    *[
        (2, how)
        for how in grid(mode=["bilinear", "bicubic"], align_corners=CORNERS, antialias=CORNERS)
    ],
    (2, {"mode": "lanczos", "antialias": True}),
]
EACH_MODE = pytest.mark.parametrize(("rank", "mode"), MODES, ids=str)


def both(**options):
    if options.get("mode") == "lanczos":
        need_recent_torch("the mode lanczos")
    return partial(F.interpolate, **options), partial(torch.nn.functional.interpolate, **options)


def targets(rank):
    yield from grid(size=[1, 3, (14, 3, 7)[:rank], SHAPES[rank][2:], (*[2] * (rank - 1), 170)])
    scales = [2, 3, 0.5, 1.7, (0.7, 2.6, 1)[:rank]]
    yield from grid(scale_factor=scales, recompute_scale_factor=[None, True])


@EACH_MODE
def test_values_and_gradients(rank, mode):
    for target in targets(rank):
        compare(*both(**mode, **target), normal(*SHAPES[rank]))
    compare(*both(**mode, size=7), normal(*SHAPES[rank]), layout="reversed")
    compare(*both(**mode, size=7), np.zeros((0, *SHAPES[rank][1:])))


# These have enough lines for the products with blocks of the matrix.
MANY_LINES = {1: (2, 130, 21), 2: (2, 10, 19, 21), 3: (1, 3, 10, 11, 18)}


@EACH_MODE
def test_many_lines(rank, mode):
    for scale in 2, 0.75:
        x = normal(*MANY_LINES[rank])
        compare(*both(**mode, scale_factor=scale), x, layout="reversed")


@EACH_MODE
def test_what_is_not_finite_reaches_no_further_than_in_pytorch(rank, mode):
    def spoiled(shape):
        x = normal(*shape)
        x.flat[[0, x.size // 3, -1]] = np.inf, np.nan, -np.inf
        return x

    for scale in 2, 0.6:
        own, other = both(**mode, scale_factor=scale)
        x = spoiled(MANY_LINES[rank])
        a, b = make(x), torch.tensor(x, requires_grad=True)
        a.requires_grad = True
        y, z = own(a), other(b)
        y.backward(make(spoiled(y.shape)))
        z.backward(torch.tensor(spoiled(y.shape)))
        for found, expected in (y, z), (a.grad, b.grad):
            found, expected = read(found.detach()), expected.detach().numpy()
            defined = ~np.isnan(expected)
            np.testing.assert_allclose(found[defined], expected[defined], atol=1e-10)
        assert not np.isfinite(read(a.grad)).all()


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_the_nearest_pixel_is_pytorchs_where_rounding_decides(mode):
    for size, places in [(14, 46), (26, 22), (6, 74), (2, 82), (10, 110), (3, 21), (30, 9)]:
        x = np.arange(size, dtype="float32")[None, None]
        own, other = both(size=places, mode=mode)
        assert_close(own(make(x)), other(torch.tensor(x)), 0)


@EACH_MODE
def test_a_scale_that_rounds_to_the_same_or_to_twice_the_size(rank, mode):
    # Values only: for these, PyTorch's gradient is not always that of its own result.
    x = normal(*SHAPES[rank])
    for scale in 1.1, 2.1:
        own, other = both(**mode, scale_factor=scale)
        assert_close(own(make(x)), other(torch.tensor(x)))


def test_antialias_to_a_single_column():
    # PyTorch is wrong here, but right for the transposed image.
    x, (own, _) = normal(1, 2, 9, 4), both(size=(20, 1), mode="bilinear", antialias=True)
    _, other = both(size=(1, 20), mode="bilinear", antialias=True)
    assert_close(own(make(x)), other(torch.tensor(x).mT).mT)


def test_labels_keep_their_dtype_and_bits():
    labels = np.array([[[[2**62 + 1, 3], [-4, 5]]]])
    for x in labels, labels > 3:
        expected = x.repeat(3, axis=2).repeat(3, axis=3)
        found = read(F.interpolate(make(x), scale_factor=3))
        np.testing.assert_array_equal(found, expected, strict=True)
        np.testing.assert_array_equal(read(F.interpolate(make(expected), 2)), x, strict=True)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "area"])
def test_narrow_types_are_rounded_once(mode):
    own, other = both(size=(11, 3), mode=mode)
    x = np.where(normal(*SHAPES[2]) > 0, 255, 0)
    exact = other(torch.tensor(x).double()).numpy()
    found = read(own(make(x.astype("uint8"))))
    assert found.dtype == np.uint8
    assert abs(found - exact.clip(0, 255)).max() < 0.501
    found = read(own(make(x.astype("float16"))))
    assert found.dtype == np.float16
    np.testing.assert_allclose(found, exact, rtol=2.0**-11, atol=1e-4)


def test_shuffles_of_an_empty_batch():
    x = make(np.ones((0, 4, 2, 6)))
    assert F.pixel_shuffle(x, 2).shape == (0, 1, 4, 12)
    assert F.pixel_unshuffle(x, 2).shape == (0, 16, 1, 3)


def test_a_size_may_be_an_array():
    assert F.interpolate([[[[1, 2]]]], np.array([1, 4])).tolist() == [[[[1, 1, 2, 2]]]]


def test_the_result_is_a_copy_even_if_the_size_stays():
    x = make(np.ones((1, 1, 2, 2)))
    for y in F.interpolate(x, 2), F.pixel_shuffle(x, 1), F.pixel_unshuffle(x, 1):
        y[...] = 0
    assert xt.all(x == 1)


@pytest.mark.parametrize(
    ("name", "args", "shape"),
    [
        ("Upsample", (None, 1.5, "bicubic", True, True), (2, 2, 5, 4)),
        ("Upsample", (5,), (2, 2, 3)),
        ("UpsamplingNearest2d", ((3, 7),), (2, 2, 5, 4)),
        ("UpsamplingBilinear2d", (None, 2), (2, 2, 5, 4)),
        *[("PixelShuffle", (r,), (*n, 36, 2, 3)) for r in (1, 2, 3) for n in [(), (2, 3)]],
        *[("PixelUnshuffle", (r,), (*n, 2, 6, 12)) for r in (1, 2, 3) for n in [(), (2, 3)]],
    ],
    ids=str,
)
def test_modules(name, args, shape):
    for layout in "contiguous", "reversed":
        compare(*twins(name, args), normal(*shape), layout=layout)


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("either size or scale_factor", {}),
        ("either size or scale_factor", {"size": 2, "scale_factor": 2}),
        ("does not suit the 2 extents", {"size": (2, 3, 4)}),
        ("new size must be at least 1", {"scale_factor": 0.1}),
        ("scale_factor must be from", {"scale_factor": np.nan}),
        ("mode must be", {"size": 2, "mode": "cubic"}),
        ("needs 3 axes", {"size": 2, "mode": "linear"}),
        ("takes no align_corners", {"size": 2, "align_corners": False}),
        ("antialias is for", {"size": 2, "antialias": True}),
        ("needs antialias", {"size": 2, "mode": "lanczos"}),
        ("needs a scale_factor", {"size": 2, "recompute_scale_factor": True}),
    ],
)
def test_refusals(message, options):
    with pytest.raises(ValueError, match=f"interpolate: .*{message}"):
        F.interpolate(make(np.ones((1, 2, 4, 4))), **options)


@pytest.mark.parametrize("shuffle", [F.pixel_shuffle, F.pixel_unshuffle])
def test_a_shuffle_refuses_what_does_not_divide(shuffle):
    with pytest.raises(ValueError, match=f"{shuffle.__name__}: .*shape"):
        shuffle(make(np.ones((1, 2, 4, 4))), 3)
