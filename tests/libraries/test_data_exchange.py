"""Frames, images and plots give what they give with NumPy, and the documented ways out work."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import xtensor as xt

pa, Image, figure = (
    pytest.importorskip(name, reason="needs the libraries extra")
    for name in ("pyarrow", "PIL.Image", "matplotlib.figure")
)

VALUES = np.array([[1, 5, 2], [7, 0, 3]], np.uint8)


def test_a_histogram_is_drawn_for_each_column():
    axes = figure.Figure().subplots()
    assert axes.hist(xt.zeros((200, 4)))[0].shape == (4, 10)


@pytest.mark.parametrize("dtype", [None, xt.float32])
def test_a_frame_of_floats_and_bools_converts(dtype):
    frame = pd.DataFrame({"a": [1.5, 2.0], "b": [True, False]})
    x = xt.asarray(frame, dtype=dtype)
    assert (x.tolist(), x.dtype) == ([[1.5, 1], [2, 0]], dtype or xt.float64)
    with pytest.raises(TypeError, match="DataFrame"):
        xt.asarray(frame.assign(c=["1", "2"]), dtype=dtype)


@pytest.mark.parametrize("items", [[True, False], [1, None], [1.5, None], [1, 2]])
def test_an_arrow_array_converts(items):
    np.testing.assert_array_equal(
        xt.asarray(pa.array(items)).to_numpy(), np.asarray(pa.array(items)), strict=True
    )


def test_packed_bools_cannot_be_shared():
    with pytest.raises(ValueError, match="copy"):
        xt.asarray(pa.array([True]), copy=False)


@pytest.mark.parametrize("values", [VALUES, VALUES.T, VALUES[::-1], VALUES > 2, VALUES[None]])
def test_an_image_is_made_from_an_array(values):
    assert np.array_equal(Image.fromarray(xt.asarray(values)), values)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_dask_finds_the_largest(axis):
    chunked = da.from_array(xt.asarray(VALUES), chunks=2, asarray=False)
    assert np.array_equal(chunked.argmax(axis).compute(), VALUES.argmax(axis))


def test_zarr_stores_an_array():
    stored = pytest.importorskip("zarr").zeros(VALUES.shape, chunks=(1, 2))
    stored[:] = xt.asarray(VALUES)
    assert np.array_equal(stored[:], VALUES)


def test_the_ways_out_of_the_traps():
    mask = xt.asarray([True, False, True])
    assert pd.DataFrame({"a": [4, 5, 6]}).iloc[mask.to_numpy()].a.tolist() == [4, 6]
    x = xt.arange(8).reshape(4, 2)
    np.random.default_rng(0).shuffle(x.to_numpy())
    assert x.tolist() == np.random.default_rng(0).permutation(np.arange(8).reshape(4, 2)).tolist()
