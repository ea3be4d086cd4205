"""`as_strided`, `view` and `shares_memory` against NumPy's, and against the bytes themselves."""

import itertools

import numpy as np
import pytest
from arrays import DTYPES, assert_matches, make

import xtensor as xt
from xtensor import _native


def random_layouts(count):
    """Shapes, strides and offsets for int16, of which some leave a storage of 96 bytes."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        ndim = rng.integers(0, 4)
        shape, strides = rng.integers(1, 5, ndim), 2 * rng.integers(-8, 9, ndim)
        yield tuple(shape.tolist()), tuple(strides.tolist()), 2 * int(rng.integers(-2, 50))


def addresses(shape, strides, offset):
    return np.asarray(offset + sum(map(np.multiply, np.indices(shape), strides)))


def refuses_writes(x):
    try:
        x[...] = x.copy()
    except ValueError as error:
        return "read-only" in str(error)
    return False


@pytest.mark.covers("as_strided")
def test_as_strided_reads_within_the_storage_and_refuses_the_rest():
    values = np.arange(48, dtype=np.int16)
    x = make(values)[5:9]
    for shape, strides, offset in random_layouts(300):
        at = addresses(shape, strides, offset)
        if at.min() < 0 or at.max() >= 96:
            with pytest.raises(ValueError, match="outside the storage"):
                xt.as_strided(x, shape, strides, offset=offset - 10)
            continue
        view = xt.as_strided(x, shape, strides, offset=offset - 10)
        assert_matches(view, values[at // 2])
        assert view.strides == strides
        assert refuses_writes(view) or len(np.unique(at)) == at.size


def test_as_strided_writes_unless_elements_overlap_or_the_source_is_read_only():
    x = xt.zeros(6, dtype=xt.int8)
    xt.as_strided(x, (2, 2), (3, 1), offset=1)[...] = 7
    assert x.tolist() == [0, 7, 7, 0, 7, 7]
    for view in xt.as_strided(x, (3, 2), (1, 1)), xt.as_strided(xt.broadcast_to(x, (2, 6)), 2, 1):
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 1
    assert xt.as_strided(x, (0, 9), (99, 99)).shape == (0, 9)


@pytest.mark.parametrize(
    ("shape", "strides", "offset"),
    [
        ((2,), (8, 8), 0),
        ((-1,), (8,), 0),
        ((5,), (2**62,), 0),
        ((2, 2), (2**62, 2**62), 0),
        ((), (), 2**63 - 1),
        ((), (), -(2**63)),
        ((2**40, 2**40), (0, 0), 0),
    ],
)
def test_as_strided_refuses_bad_and_overflowing_layouts(shape, strides, offset):
    with pytest.raises(ValueError, match="as_strided"):
        xt.as_strided(xt.zeros(4), shape, strides, offset=offset)


def test_only_the_cpu_views_misaligned_items():
    values = np.arange(16, dtype=np.uint8)
    x = make(values)
    for view in (
        lambda: x[1:9].view(xt.int32),
        lambda: xt.as_strided(x.view(xt.int32), 2, 4, offset=1),
    ):
        if x.device == "cpu":
            assert_matches(view() + 0, values[1:9].view(np.int32))
        else:
            with pytest.raises(ValueError, match="multiples of 4 bytes"):
                view()


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_view_follows_numpys_rules(source):
    values = (np.arange(4 * 16 * source.itemsize) % 2).astype(np.uint8).view(source).reshape(4, 16)
    keys = [
        ...,
        np.s_[::-2],
        np.s_[:, ::2],
        np.s_[:, :3],
        np.s_[:, ::16],
        np.s_[0, 0, ...],
        np.s_[:0],
    ]
    x = make(values)
    for key, target in itertools.product(keys, DTYPES):
        try:
            expected = values[key].view(target)
        except ValueError:
            with pytest.raises(ValueError, match="differ in size"):
                x[key].view(target)
        else:
            found = x[key].view(target)
            assert_matches(found, expected)
            assert found.data_ptr == x[key].data_ptr and _native.root(found) is _native.root(x)


def test_a_view_of_another_dtype_writes_through():
    x = xt.ones(2, dtype=xt.float32)
    x.view("uint32")[1] |= 2**31
    assert x.tolist() == [1, -1]
    assert refuses_writes(xt.broadcast_to(x, (2, 2)).view(xt.int32))


@pytest.mark.usefixtures("on_the_cpu")
def test_view_takes_names_and_leaves_the_other_byte_order_to_numpy():
    assert xt.ones(1, dtype=xt.int16).view("bfloat16").dtype == xt.bfloat16
    swapped = np.dtype(float).newbyteorder()
    assert xt.ones(2).view(swapped).tolist() == np.ones(2).view(swapped).tolist()


@pytest.mark.covers("shares_memory")
def test_shares_memory_is_exact():
    x, views = xt.zeros(48, dtype=xt.int16), []
    for shape, strides, offset in random_layouts(60):
        at = addresses(shape, strides, offset)
        if at.min() >= 0 and at.max() < 96:
            views.append((xt.as_strided(x, shape, strides, offset=offset), set(at.flat)))
    for (a, first), (b, second) in itertools.product(views, repeat=2):
        assert xt.shares_memory(a, b) is bool(first & second)
    assert xt.shares_memory(x.view(xt.uint8)[3:4], x[1:2])
    assert not xt.shares_memory(x, x.copy()) and not xt.shares_memory(x, x[:0])
    assert not xt.shares_memory(x, [0]) and not _native.is_shared(x)


def test_shares_memory_with_numpy():
    values = np.zeros(4)
    assert xt.shares_memory(xt.asarray(values, device="cpu")[1::2], values[3:])
    assert not xt.shares_memory(values[::2], values[1::2])
    assert not xt.shares_memory(values, xt.zeros(4))
