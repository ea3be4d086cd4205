"""The float8 dtypes: casts bit for bit as in ml_dtypes, all that only moves items, and no more."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from arrays import DTYPES, LAYOUTS, REAL, assert_matches, make, quiet, read, sample, special_values
from calls import CALLS, matrix

import xtensor as xt

NAMES = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
FLOAT8 = [np.dtype(getattr(ml_dtypes, name)) for name in NAMES]
every_float8 = pytest.mark.parametrize("dtype", FLOAT8, ids=str)


def every_value(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


def assert_same_bits(x, expected):
    assert (x.dtype, x.shape) == (expected.dtype, expected.shape)
    assert read(x).tobytes() == expected.tobytes()


@every_float8
def test_casts_from(dtype):
    values = np.tile(every_value(dtype), 5)
    with quiet():
        single = values.astype(np.float32)
        assert_same_bits(xt.astype(make(values), xt.float32), single)
        for target in DTYPES + FLOAT8:
            kept = abs(single) < 128 if target.kind == "i" else (single >= 0) & (single < 256)
            kept = kept if target.kind in "iu" else ...
            assert_matches(
                xt.astype(make(values[kept]), target), single[kept].astype(target), target
            )


@every_float8
def test_casts_to_round_once_at_every_tie(dtype):
    with quiet():
        exact = np.unique(every_value(dtype).astype(float))
        exact = exact[np.isfinite(exact)]
        beyond = 2 * exact[-1] - exact[-2]
        exact = np.concatenate([[-beyond], exact, [beyond]])
        ties = (exact[1:] + exact[:-1]) / 2
        for source in REAL:
            parts = [special_values(source), sample((1500,), source), ties.astype(source)]
            if source in ("float32", "float64"):
                parts += [np.nextafter(parts[2], source.type(way)) for way in (-np.inf, np.inf)]
            values = np.concatenate(parts)
            assert_same_bits(xt.astype(make(values), dtype), values.astype(float).astype(dtype))
    with pytest.raises(TypeError, match="imaginary"):
        xt.astype(make([1j]), dtype)


@every_float8
def test_items_move_as_they_are(dtype):
    values = every_value(dtype).reshape(16, 16)
    mask = np.arange(256).reshape(16, 16) % 3 == 0
    for layout in LAYOUTS:
        assert_same_bits(make(values, layout).copy(), values)
    x = make(values)
    assert_same_bits(x[[3, 1], ::-2], values[[3, 1], ::-2])
    assert_same_bits(x[mask], values[mask])
    assert_same_bits(xt.concat([x, x.T]), np.concatenate([values, values.T]))
    assert_same_bits(xt.where(mask, x, x.T), np.where(mask, values, values.T))
    assert_same_bits(pickle.loads(pickle.dumps(x)), values)
    assert_same_bits(x.view(xt.uint8).view(dtype), values)
    assert_same_bits(xt.frombuffer(x.tobytes(), dtype=dtype), values.ravel())
    expected = values.copy()
    for target, where in (x, make(mask)), (expected, mask):
        target[0], target[[2, 5], 1], target[3, :2] = 1.5, [2.0, -3.0], np.float32(0.3)
        target[where] = 4
    assert_same_bits(x, expected)


@every_float8
def test_creation_scalars_and_descriptions(dtype):
    assert getattr(xt, dtype.name) == dtype == xt.zeros(1, dtype=dtype.name).dtype
    x = xt.asarray([1.5, -2, 0.3], dtype=dtype)
    assert x.tolist() == [1.5, -2, 0.3125] and float(x[0]) == 1.5
    assert repr(x.to_device("cpu")) == f"Array([1.5, -2, 0.3125], dtype={dtype})"
    assert_same_bits(xt.full(2, dtype.type(3)), np.full(2, 3, dtype))
    assert_same_bits(xt.eye(2, dtype=dtype), np.eye(2).astype(dtype))
    assert_same_bits(xt.multiply(make([1.1]), 3, out=x[:1]), np.array([3.3]).astype(dtype))
    info, expected = xt.finfo(dtype), ml_dtypes.finfo(dtype)
    assert info == (8, expected.eps, expected.max, expected.min, expected.smallest_normal, dtype)
    assert xt.isdtype(dtype, "real floating") and xt.result_type(dtype, x, 1.0) == dtype
    assert xt.can_cast(dtype, dtype) and not xt.can_cast(dtype, xt.float32)


@pytest.mark.usefixtures("on_the_cpu")
@every_float8
def test_exchange(dtype):
    values = every_value(dtype)
    assert np.shares_memory(np.asarray(xt.asarray(values)), values)
    torch = pytest.importorskip("torch", reason="needs the peers extra")
    tensor = torch.from_dlpack(xt.asarray(values))
    assert tensor.dtype == getattr(torch, dtype.name) and tensor.data_ptr() == values.ctypes.data
    back = xt.from_dlpack(tensor)
    assert back.dtype == dtype and back.data_ptr == values.ctypes.data


@every_float8
def test_arithmetic_says_to_cast(dtype):
    x, other = xt.ones(2, dtype=dtype), xt.ones(2)
    uses = [lambda: x + 1, lambda: other * x, lambda: x == x, lambda: x @ x, lambda: x.__iadd__(x)]
    uses += [lambda: xt.concat([x, other]), lambda: xt.sum(other, dtype=dtype), lambda: xt.sort(x)]
    uses += [lambda: xt.searchsorted(other, x), lambda: xt.random.normal(dtype=dtype)]
    for use in uses:
        with pytest.raises(TypeError, match=f"{dtype} is only for storage; cast"):
            use()


@pytest.mark.parametrize("dtype", FLOAT8[::2], ids=str)
def test_every_function_refuses_or_gives_the_right_values(dtype):
    for name, use in CALLS.items():
        if name in ("view", "as_strided"):  # these count bytes
            continue
        try:
            found = use(xt.astype(matrix(), dtype))
        except TypeError as error:
            assert "only for storage" in str(error), name
            continue
        expected = use(matrix())
        parts = (
            zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]
        )
        for got, wanted in parts:
            assert got.tolist() == wanted.tolist(), name
