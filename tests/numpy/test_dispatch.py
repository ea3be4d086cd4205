"""NumPy's functions and ufuncs on Arrays: the values, and which library the result belongs to."""

from collections import deque
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from arrays import quiet
from numpy.lib.stride_tricks import sliding_window_view

import xtensor as xt
from xtensor import _native
from xtensor._numpy import calls as ways
from xtensor._numpy.operands import is_held

VALUES = np.random.default_rng(0).standard_normal((4, 6))
GAPS = np.where(VALUES > 0.6, np.nan, VALUES)
SQUARE = VALUES @ VALUES.T
ORDER = np.argsort(VALUES)
WAVES = VALUES + 1j * VALUES[::-1]
EIGHTS = VALUES.astype(ml_dtypes.float8_e4m3fn)


class Column:
    """Like a column of a data frame, this converts to an ndarray but is none."""

    def __init__(self, items, dtype=None):
        self.values = np.array(items, dtype)

    def __array__(self, dtype=None, copy=None):
        return self.values


class Tensor:
    """This has DLPack and nothing else."""

    __dlpack__, __dlpack_device__ = VALUES.__dlpack__, VALUES.__dlpack_device__


def call(function, *args, **options):
    return pytest.param(function, args, options, id=function.__name__)


def calls(names, *args, within=np, **options):
    return [call(getattr(within, name), *args, **options) for name in names.split()]


PLAIN = "all any count_nonzero max amax min amin argmax argmin sum prod mean std var median"
SKIPPING = "nansum nanprod nanmean nanmax nanmin nanargmax nanargmin nanstd nanvar nanmedian"
FORWARDED = [
    *calls("shape ndim size iscomplexobj copy zeros_like ones_like ravel transpose", VALUES),
    *calls("squeeze flip round real imag angle nonzero where sort argsort diff cov", VALUES),
    *calls("cumsum cumprod nancumsum nancumprod", GAPS),
    *calls("cumsum cumprod nancumsum nancumprod", ORDER, 1, np.float32),
    *calls(PLAIN, VALUES),
    *calls(PLAIN, ORDER, 0, keepdims=True),
    *calls(SKIPPING, GAPS),
    *calls(SKIPPING, GAPS, 1, keepdims=True),
    *calls(SKIPPING, ORDER, axis=0),
    *calls("sum prod mean nansum nanmean nanstd nanvar", ORDER, axis=1, dtype="f4", out=None),
    *calls("std var nanstd nanvar", VALUES, 1, ddof=1),
    *calls("quantile nanquantile", GAPS, [[0.2], [1]], 1),
    *calls("quantile nanquantile", GAPS, q=0.4, axis=(0, 1), method="lower", keepdims=True),
    *calls("nanmedian nanmax", np.stack([GAPS[0], GAPS[0] * np.nan]), 1),
    *calls("concatenate stack hstack vstack", [VALUES, ORDER]),
    *calls("concatenate stack", (VALUES, VALUES), 1),
    *calls("split array_split", VALUES, 3, axis=1),
    *calls("swapaxes moveaxis", VALUES, 0, 1),
    *calls("expand_dims flip repeat roll tile take sort argsort", VALUES, 1),
    *calls("repeat roll take diff", VALUES, 2, 1),
    *calls("isclose allclose isin outer broadcast_arrays", VALUES, VALUES[1]),
    *calls("cholesky det inv norm", SQUARE, within=np.linalg),
    *calls("fft ifft rfft irfft", VALUES, 4, 0, "ortho", within=np.fft),
    *calls("fftn ifftn rfftn irfftn", VALUES, within=np.fft),
    call(np.result_type, ORDER, 1.0, np.float32),
    call(np.empty_like, VALUES[:0], np.int8),
    call(np.full_like, VALUES, 3, np.int8),
    call(np.reshape, VALUES, (2, -1)),
    call(np.transpose, VALUES[None], (1, 0, 2)),
    call(np.broadcast_to, VALUES, (2, 4, 6)),
    call(np.pad, VALUES, (1, 2), "reflect"),
    call(np.pad, VALUES, 1, constant_values=7),
    call(sliding_window_view, VALUES, (2, 3)),
    call(np.where, VALUES > 0, VALUES, 0),
    call(np.clip, VALUES, None, 0.5),
    call(np.clip, VALUES.astype("f4"), VALUES[0], 9),
    call(np.clip, ORDER.astype("u1"), -1, 300),
    call(np.bincount, ORDER[0] // 2, VALUES[0], minlength=4),
    call(np.take_along_axis, VALUES, ORDER, 1),
    call(np.searchsorted, np.sort(VALUES[0]), VALUES, "right"),
    call(np.cov, VALUES.astype("f4"), VALUES, False, ddof=0),
    call(np.dot, VALUES, VALUES[0]),
    call(np.dot, VALUES, np.stack([VALUES.T] * 2)),
    call(np.dot, VALUES.astype("f4"), 2.0),
    call(np.tensordot, VALUES, VALUES, (0, 0)),
    call(np.einsum, "ij,kj->ik", VALUES, VALUES, optimize=True),
    call(np.linalg.norm, VALUES, 1),
    call(np.linalg.norm, VALUES, 1, 0, True),
    call(np.linalg.norm, VALUES[0], np.inf),
    call(np.linalg.solve, SQUARE, VALUES),
    call(np.linalg.eigh, np.diag([1.0, 2])),
    call(np.linalg.svd, np.diag([2.0, 1]), False),
    *calls("add maximum divmod vecdot arctan2", VALUES, VALUES[0]),
    call(np.matmul, VALUES, VALUES.T),
    *calls("std var nanstd nanvar", VALUES, correction=1, dtype=None),
    *calls("sum nanprod cumsum mean", WAVES, dtype=complex),
    call(np.add, VALUES, 2**70),
    call(np.add, ORDER, [[True, 1, 2.0, np.int8(3), 4j, 2**63]]),
    call(np.add, VALUES, range(6)),
    call(np.roll, VALUES, np.array([1, 2]), (0, 1)),
    call(np.tensordot, VALUES, VALUES, ([0, 1], [0, 1])),
    *calls("spacing unique gradient histogram", VALUES[0]),
    call(np.add.reduce, VALUES, 1),
    call(np.add, VALUES, 1, dtype="f4"),
    call(np.sum, VALUES, 0, initial=2),
    call(np.sum, VALUES, where=VALUES > 0),
    call(np.mean, ORDER, 0, dtype=int),
    call(np.round, VALUES, 2),
    call(np.reshape, VALUES, (6, 4), "F"),
    call(np.pad, VALUES, 1, "mean"),
    call(np.quantile, VALUES, 0.3, method="weibull"),
    call(np.einsum, VALUES, [0, 1], [1]),
    call(np.linalg.norm, VALUES[None], 1, (1, 2)),
    call(np.block, [[VALUES, VALUES]]),
]
OTHERS = [
    *calls("i0 array2string", VALUES),
    call(np.polyfit, VALUES[0], VALUES[1], 2),
    call(np.add, VALUES, Column(range(6))),
    call(np.full_like, VALUES, Fraction(1, 2)),
    call(np.add, ORDER, np.timedelta64(1, "s")),
    call(np.where, VALUES > 0, "yes", "no"),
    call(np.zeros_like, VALUES, "U1"),
    # Operands and dtypes that xtensor cannot hold.
    *calls("add dot isin broadcast_arrays", VALUES, VALUES[0].astype(np.longdouble)),
    *calls("concatenate stack hstack vstack", [ORDER, ORDER.astype(str)]),
    call(np.add, ORDER, ORDER.astype(object)),
    call(np.add, ORDER, Fraction(1, 2)),
    call(np.add, ORDER, [[2**70]]),
    call(np.add, ORDER, np.datetime64("2020-01-01")),
    call(np.equal, VALUES, None),
    call(np.isin, ORDER, [1, None]),
    call(np.isin, ORDER, {1, 2}),
    call(np.isin, ORDER, Column(["1", "a"])),
    call(np.where, VALUES > 0, None, VALUES),
    call(np.where, VALUES > 0, b"y", b"n"),
    call(np.full_like, VALUES, "1.5"),
    call(np.take, VALUES, np.ma.array([0, 1], mask=[True, False])),
    call(np.result_type, VALUES, "U1"),
    call(np.result_type, VALUES, None),
    *calls("sum cumsum mean ones_like", VALUES, dtype=np.longdouble),
    call(np.zeros_like, VALUES, [("a", "f4")]),
    # Dtypes that it holds, but does not take here.
    *calls("median nanmedian", WAVES, 0),
    *calls("sum nansum prod cumsum nancumprod mean nanmean", WAVES, 0, dtype=float),
    *calls("std var", VALUES, 0, dtype="f4"),
    *calls("negative isnan sort max cumsum", EIGHTS[0]),
    call(np.full_like, VALUES, WAVES),
    call(np.pad, VALUES, 1, constant_values=np.complex64(1)),
    call(np.add, VALUES, EIGHTS),
    call(np.concatenate, [EIGHTS, VALUES]),
    call(np.hstack, [EIGHTS[0], 1.0]),
    call(np.where, VALUES > 0, EIGHTS, VALUES),
    # Values that only NumPy takes for an integer or a number.
    *calls("repeat roll split", VALUES, 2.0),
    call(np.take, VALUES, [1.0]),
    call(np.tile, VALUES, np.True_),
    call(np.stack, [VALUES, VALUES], True),
    call(np.tensordot, VALUES, VALUES, np.array([0, 0])),
    call(np.var, VALUES, 0, ddof=[1]),
    call(np.cov, VALUES, ddof=None),
    call(np.linalg.norm, VALUES, axis=1.0),
]
BAD = [
    *calls("subtract maximum", VALUES, "a"),
    *calls("sum sort cumsum squeeze", VALUES, 1.5),
    *calls("repeat roll reshape split diff", VALUES, "a"),
    *calls("sum zeros_like", VALUES, dtype="no such"),
    call(np.subtract, VALUES > 0, True),
    call(np.floor, WAVES),
    call(np.add, ORDER, 0.5, out=ORDER),
    call(np.add, VALUES, [[1], [1, 2]]),
    call(np.diff, VALUES, ORDER[0]),
    call(np.bincount, VALUES),
    call(np.quantile, WAVES, 0.5),
    call(np.quantile, VALUES, 0.5, method="no such"),
    call(np.fft.rfft, WAVES),
]


def in_xtensor(value):
    if isinstance(value, list | tuple):
        return type(value)(map(in_xtensor, value))
    is_held = type(value) is np.ndarray and value.dtype.char not in "gOU"
    return xt.asarray(value, copy=True) if is_held else value


def compare(function, args, options):
    result = function(*in_xtensor(args), **{k: in_xtensor(v) for k, v in options.items()})
    with quiet():
        expected = function(*args, **options)
    several = isinstance(expected, list | tuple)
    assert isinstance(result, list) == isinstance(expected, list)
    for got, want in zip(result, expected, strict=True) if several else [(result, expected)]:
        if type(want) is np.ndarray and is_held(want.dtype):
            assert type(got) is xt.Array
        if type(got) is xt.Array:
            got = got.to_numpy()
            if got.dtype.kind in "fc":
                rtol = 1e-6 if got.dtype == xt.float32 else 1e-12
                np.testing.assert_allclose(got, want, rtol=rtol, atol=1e-15, strict=True)
                continue
        else:
            assert type(got) is type(want)
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("function", "args", "options"), FORWARDED)
def test_what_xtensor_has_stays_in_xtensor(function, args, options):
    before = ways.counts.copy()
    compare(function, args, options)
    assert ways.counts == before


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize(("function", "args", "options"), OTHERS)
def test_the_rest_gives_numpys_results_with_numbers_as_arrays(function, args, options):
    compare(function, args, options)


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize(("function", "args", "options"), BAD)
def test_bad_arguments_raise_the_type_that_numpy_does(function, args, options):
    with pytest.raises((TypeError, ValueError)) as expected:
        function(*args, **options)
    with pytest.raises(TypeError if isinstance(expected.value, TypeError) else ValueError):
        function(*in_xtensor(args), **{k: in_xtensor(v) for k, v in options.items()})


def test_an_error_in_a_native_function_reaches_the_caller():
    def broken(a):
        raise TypeError("a bug")

    with pytest.raises(TypeError, match="a bug"):
        ways.or_in_numpy(broken, np.ptp)(xt.ones(2))


def test_the_error_after_a_decline_names_the_function():
    x = xt.ones(2)
    x.requires_grad = True
    uses = {"i0": np.i0, "add": lambda x: np.add(x, x, out=np.zeros(2))}
    uses["concatenate"] = lambda x: np.concatenate([x, ["a"]])
    uses["linalg.qr"] = lambda x: np.linalg.qr(x[None], "raw")
    for name, use in uses.items():
        with pytest.raises((BufferError, TypeError), match=f"^{name}: .* runs in NumPy"):
            use(x)


def test_float8_stays_in_xtensor_where_it_is_only_moved_or_cast():
    x = xt.asarray(EIGHTS)
    moved = [np.flip(x), np.vstack([x, x]), np.where(x, x, 0.0), np.einsum("ij->ji", x)]
    assert {(type(y), y.dtype) for y in moved} == {(xt.Array, x.dtype)}
    assert np.result_type(x, 1.0) == x.dtype
    assert type(np.mean(x, dtype=np.float32)) is type(np.any(x)) is xt.Array


@pytest.mark.usefixtures("on_the_cpu")
def test_other_containers_of_numbers_give_arrays():
    x = xt.asarray(VALUES)
    for other in Tensor(), Column([1, 0.5] * 3), deque(VALUES[0]):
        assert type(np.add(x, other)) is xt.Array


def test_checking_a_list_exports_none_of_its_arrays():
    x = xt.ones(2)
    assert type(np.add(x, [x, x])) is type(np.stack([[x], [x], x[None]])) is xt.Array
    assert not _native.is_shared(x)


@pytest.mark.usefixtures("on_the_cpu")
def test_a_list_that_contains_itself_is_refused():
    items = [1.0]
    items += [items, items]
    with pytest.raises(ValueError):
        np.add(xt.ones(3), items)


def test_questions_about_the_shape_export_nothing():
    x = xt.zeros((2, 3))
    assert (np.shape(x), np.ndim(x), np.size(x)) == ((2, 3), 2, 6)
    assert not _native.is_shared(x)


@pytest.mark.usefixtures("on_the_cpu")
def test_numpy_writes_to_the_same_memory():
    x, out, plain = xt.asarray(VALUES, copy=True), xt.zeros(6), np.zeros(6)
    assert np.sum(x, 0, out=out) is out and out.tolist() == pytest.approx(VALUES.sum(0))
    assert np.max(x, 0, out=plain) is plain and plain.tolist() == VALUES.max(0).tolist()
    np.round(x[0], 0, out)
    assert out.tolist() == VALUES[0].round().tolist()
    fraction, whole = np.modf(x[1], out=(out, None))
    assert fraction is out and type(whole) is xt.Array
    np.fill_diagonal(x, 7)
    assert x[2, 2].item() == 7


@pytest.mark.usefixtures("on_the_cpu")
def test_other_array_types_keep_their_meaning():
    class Other:
        def __array_function__(self, function, types, args, options):
            return "its turn"

    x, masked = xt.ones(2), np.ma.array([1.0, 2], mask=[True, False])
    assert np.concatenate([x, Other()]) == "its turn"
    assert np.add(x, masked).tolist() == [None, 3]
    assert np.dot(x, np.ma.array([1.0, 2])) == 3
    assert np.column_stack(deque([x, x])).tolist() == [[1, 1], [1, 1]]


@pytest.mark.usefixtures("on_the_cpu")
def test_numpy_testing_takes_arrays_for_values_and_tolerances():
    np.testing.assert_allclose(xt.asarray(VALUES), VALUES + 0.1, atol=xt.asarray(0.2))


@pytest.mark.usefixtures("on_the_cpu")
def test_bad_calls_raise_what_numpy_does():
    x = xt.asarray(VALUES)
    with pytest.raises(np.exceptions.AxisError):
        np.sum(x, 2)
    with pytest.raises(ValueError, match="All-NaN"):
        np.nanargmax(x * np.nan, 0)
    with pytest.raises(TypeError):
        np.bitwise_and(x, 1)
    with pytest.raises(ValueError):
        np.where(x > 0, x)


def test_numpys_keywords_that_xarray_and_cubed_pass():
    x = xt.asarray(ORDER, dtype=xt.int8)
    assert xt.mean(x, dtype=xt.float32).dtype == xt.float32
    with pytest.raises(TypeError, match="floating"):
        xt.mean(x, dtype=xt.int64)
    for function in xt.std, xt.var, xt.nanstd, xt.nanvar:
        assert function(x, ddof=1) == function(x, correction=1) != function(x)
        with pytest.raises(ValueError, match="not both"):
            function(x, ddof=1, correction=1)


def test_messages_that_scipy_matches():
    with pytest.raises(ValueError, match="axis 9 is out of bounds for array of dimension 1"):
        xt.moveaxis(xt.zeros(1), 9, 0)
    with pytest.raises(ValueError, match="be broadcast together"):
        xt.broadcast_shapes((2,), (3,))


@pytest.mark.usefixtures("on_the_cpu")
def test_numpy_testing_compares_arrays_for_equality():
    np.testing.assert_equal({"a": [xt.asarray(GAPS)]}, {"a": [xt.asarray(GAPS, copy=True)]})
    with pytest.raises(AssertionError, match="Mismatched elements: 24 / 24"):
        np.testing.assert_equal(xt.asarray(VALUES), xt.asarray(VALUES) + 1)
    assert not isinstance(xt.asarray(VALUES), np.ndarray)
