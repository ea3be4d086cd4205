"""Bad calls raise what NumPy raises, name the cause, and leave every array as it was."""

import numpy as np
import pytest
from arrays import assert_matches, make
from numpy.exceptions import AxisError
from numpy.linalg import LinAlgError

import xtensor as xt

VALUES = {
    "m": np.arange(6.0).reshape(2, 3),
    "v": np.arange(3.0),
    "i": np.array([1, 2, -3], np.int8),
    "b": np.array([True, False, True]),
    "z": np.array([1j, 2, 3]),
    "s": np.array(1.0),
    "e": np.zeros((2, 0)),
    "singular": np.ones((2, 2)),
}
# A statement, and a pattern that its message must hold. NumPy raises the same for each.
SHARED = {
    ValueError: [
        ("m + v[:2]", r"\(2, 3\).*\(2,\)"),
        ("v += m", r"\(2, 3\).*\(3,\)"),
        ("xp.add(m, m, out=v)", r"\(2, 3\).*\(3,\)"),
        ("xp.where(b, m, v[:2])", "broadcast"),
        ("xp.clip(m, v[:2], 1)", "broadcast"),
        ("i **= i", "negative"),
        ("i ** -1", "negative"),
        ("bool(v)", "ambiguous"),
        ("frozen[0] = 1", "read-only"),
        ("frozen[[0]] = 1", "read-only"),
        ("frozen[frozen > 0] = 1", "read-only"),
        ("xp.exp(m, out=frozen)", "read-only"),
        ("m[0] = v[:2]", r"\(2,\)"),
        ("m[[0, 1]] = v[:2]", r"\(2,\)"),
        ("v[b] = v", r"\(3,\)"),
        ("v[::0]", "step"),
        ("i[0] = xp.nan", "NaN"),
        ("del v[0]", "delete"),
        ("xp.zeros(-1)", "negative"),
        ("xp.zeros((2**40, 2**40))", "too"),
        ("xp.zeros((0, 2**40, 2**40))", "too"),
        ("xp.zeros(2**70)", "64 bits"),
        ("xp.ones((1,) * 65)", "64"),
        ("xp.full((2,), v)", "broadcast"),
        ("xp.eye(-1)", "negative"),
        ("xp.arange(xp.inf)", "inf"),
        ("xp.arange(0, 1, xp.nan)", "nan"),
        ("xp.arange(1e30)", "arange"),
        ("xp.linspace(0, 1, -1)", "negative"),
        ("xp.meshgrid(v, indexing='yx')", "indexing"),
        ("xp.finfo(xp.int8)", "int8"),
        ("xp.iinfo(xp.float32)", "float32"),
        ("xp.isdtype(xp.int8, 'whole')", "whole"),
        ("xp.result_type()", "needs"),
        ("xp.reshape(m, (4, 2))", r"\(2, 3\).*\(4, 2\)"),
        ("xp.reshape(m, (-1, -1))", "-1"),
        ("xp.reshape(e, (0, -1))", "-1"),
        ("xp.reshape(m.T, 6, copy=False)", "copy"),
        ("xp.broadcast_to(m, (3,))", "broadcast"),
        ("xp.broadcast_to(v, (-1, 3))", "negative"),
        ("xp.broadcast_to(v, (2**40, 2**40, 3))", "too"),
        ("xp.broadcast_arrays(m, v[:2])", "broadcast"),
        ("xp.broadcast_shapes((2,), (3,))", "broadcast"),
        ("xp.concat([])", "at least one"),
        ("xp.concat([m, v])", r"\(2, 3\).*\(3,\)"),
        ("xp.concat([m, m.T])", r"\(2, 3\).*\(3, 2\)"),
        ("xp.concat([s, s])", "0"),
        ("xp.stack([])", "at least one"),
        ("xp.stack([m, m.T])", r"\(2, 3\).*\(3, 2\)"),
        ("xp.unstack(s)", "0-d"),
        ("xp.squeeze(m, axis=0)", "size 1"),
        ("xp.expand_dims(m, (0, 0))", "repeated"),
        ("xp.flip(m, axis=(0, -2))", "repeated"),
        ("xp.permute_dims(m, (0,))", "match"),
        ("xp.permute_dims(m, (0, 0))", "repeated"),
        ("xp.moveaxis(m, (0, 1), 0)", "length"),
        ("xp.repeat(v, -1)", "negative"),
        ("xp.repeat(v, i)", "negative"),
        ("xp.repeat(v, [1, 2])", r"\(2,\)"),
        ("xp.repeat(v, 2**62)", "too"),
        ("xp.repeat(v, [2**62] * 3)", "too|64 bits"),
        ("xp.tile(v, (-1,))", "negative"),
        ("xp.roll(m, (1, 2, 3), axis=(0, 1))", "roll"),
        ("v.mT", "2 dimensions"),
        ("xp.take_along_axis(m, i, axis=0)", r"\(2, 3\).*\(3,\)"),
        ("xp.sum(m, axis=(0, 0))", "repeated"),
        ("xp.min(e)", "empty"),
        ("xp.argmax(e, axis=1)", "empty"),
        ("xp.cumulative_sum(m)", "axis"),
        ("xp.diff(v, n=-1)", "negative"),
        ("xp.diff(m, prepend=v)", r"\(3,\)"),
        ("xp.nonzero(s)", "0-d"),
        ("xp.searchsorted(m, v)", "1-d"),
        ("xp.searchsorted(v, v, side='middle')", "side"),
        ("xp.searchsorted(v, v, sorter=[0])", "sorter"),
        ("xp.searchsorted(v, v, sorter=[0, 5, 1])", "sorter"),
        ("m @ m", r"\(2, 3\).*\(2, 3\)"),
        ("s @ v", "0-d|dimension"),
        ("m @= m.T", r"\(2, 2\)"),
        ("xp.vecdot(m, v[:2])", r"\(2, 3\).*\(2,\)"),
        ("xp.tensordot(m, m, axes=1)", "match"),
        ("xp.linalg.cross(m.T, m.T)", "3"),
        ("xp.linalg.outer(m, v)", "vectors"),
        ("xp.linalg.solve(singular, v)", "match"),
        ("xp.linalg.qr(m, mode='full?')", "mode"),
        ("xp.linalg.diagonal(v)", "2 dimensions"),
        ("xp.linalg.matrix_norm(m, ord=3)", "ord"),
        ("xp.linalg.vector_norm(v, ord='fro')", "ord"),
        ("xp.fft.fft(v, n=0)", "0"),
        ("xp.fft.fft(e)", "0"),
        ("xp.fft.fft(v, norm='both')", "norm"),
        ("xp.fft.fftn(m, s=(2,), axes=(0, 1))", "length"),
    ],
    AxisError: [
        (f"xp.{name}(m, axis={axis})", f"{name}: axis {axis} ")
        for name in [
            *["sum", "prod", "mean", "var", "std", "min", "max", "any", "all", "argmin", "argmax"],
            *["cumulative_sum", "cumulative_prod", "sort", "argsort", "flip", "squeeze", "unstack"],
            "diff",
        ]
        for axis in (2, -3)
    ]
    + [
        ("xp.count_nonzero(m, axis=2)", "axis 2"),
        ("xp.concat([m, m], axis=2)", "axis 2"),
        ("xp.stack([m, m], axis=3)", "axis 3"),
        ("xp.expand_dims(m, 3)", "axis 3"),
        ("xp.moveaxis(m, 0, 2)", "axis 2"),
        ("xp.permute_dims(m, (0, 2))", "axis 2"),
        ("xp.roll(m, 1, axis=2)", "axis 2"),
        ("xp.repeat(m, 1, axis=2)", "axis 2"),
        ("xp.take(m, [0], axis=2)", "axis 2"),
        ("xp.vecdot(m, v, axis=-2)", "vecdot: axis -2"),
        ("xp.linalg.vector_norm(m, axis=2)", "axis 2"),
    ],
    IndexError: [
        ("v[3]", "3.*size 3"),
        ("m[0, -4]", "-4.*axis 1"),
        ("v[2**70]", "index"),
        ("v[0, 0]", "too many"),
        ("v[[0], [0]]", "too many"),
        ("v[..., ...]", "ellipsis"),
        ("m[..., [0], ...]", "ellipsis"),
        ("v[1.0]", "float"),
        ("v[v]", "float64"),
        ("v['a']", "str"),
        ("v[[0, 3]]", "3.*size 3"),
        ("m[:, [0, -4]]", "-4.*size 3"),
        ("m[[0, 1], [0, 1, 2]]", "broadcast"),
        ("m[b]", "mask"),
        ("m[xp.asarray(2), []]", "2.*size 2"),
        ("e[:, [0]]", "size 0"),
        ("v[[0, 1, 3]] = 9", "3.*size 3"),
        ("m[b] = 9", "mask"),
        ("v[(None,) * 64]", "64"),
        ("xp.take(v, [3])", "3.*size 3"),
        ("xp.take_along_axis(v, i + 1, axis=0)", "3.*size 3"),
        ("xp.take_along_axis(v, v, axis=0)", "float64"),
        ("xp.fft.fft(v, axis=1)", "axis 1"),
    ],
    TypeError: [
        ("i += 1.5", "float64.*int8"),
        ("i /= i", "float64.*int8"),
        ("v *= z", "complex128.*float64"),
        ("i @= xp.eye(3)", "float64.*int8"),
        ("-b", "bool"),
        ("b - b", "bool"),
        ("~v", "float64"),
        ("v << 1", "float64"),
        ("z // z", "complex128"),
        ("xp.floor(z)", "complex128"),
        ("xp.atan2(z, v)", "complex128"),
        ("xp.add(v, v, out=[0, 0, 0])", "out"),
        ("v[0] = 1j", "complex"),
        ("v[1.5:]", "integer"),
        ("len(s)", "0-d"),
        ("float(v)", "0-d"),
        ("range(s)", "integer"),
        ("xp.zeros(2.0)", "float"),
        ("xp.zeros(2, dtype='whole')", "whole"),
        ("xp.arange(3, dtype=xp.bool)", "bool"),
        ("xp.linspace(0, 1, 2.5)", "float"),
        ("xp.sum(m, axis=1.0)", "float"),
        ("xp.argmax(m, axis=(0, 1))", "tuple"),
        ("xp.take(v, v)", "float64"),
        ("xp.repeat(v, v)", "float64"),
        ("xp.searchsorted(v, v, sorter=v)", "sorter"),
        ("xp.linalg.matrix_power(singular, 0.5)", "float"),
        ("xp.fft.rfft(z)", "complex128"),
        ("v.__dlpack__(dl_device={})", "dl_device"),
    ],
    OverflowError: [
        ("i + 128", "128.*int8"),
        ("i -= -129", "-129.*int8"),
        ("i[0] = 300", "300.*int8"),
        ("i[b] = 300", "300.*int8"),
        ("i[:] = [1, 2, 300]", "300.*int8"),
        ("v + 10**400", "too large"),
        ("xp.full(2, -1, dtype=xp.uint8)", "-1.*uint8"),
    ],
    ZeroDivisionError: [("xp.arange(0, 5, 0)", "step")],
    MemoryError: [("xp.empty(2**58)", r"\d")],
    LinAlgError: [
        ("xp.linalg.inv(singular)", "[Ss]ingular"),
        ("xp.linalg.solve(singular, v[:2])", "[Ss]ingular"),
        ("xp.linalg.matrix_power(singular, -1)", "[Ss]ingular"),
        ("xp.linalg.cholesky(-singular)", "positive definite"),
        ("xp.linalg.eig(singular * xp.nan)", "NaN"),
        ("xp.linalg.svd(singular * xp.nan)", "NaN"),
        *[
            (f"xp.linalg.{name}(m)", rf"{name}: .*square.*\(2, 3\)")
            for name in ["cholesky", "det", "slogdet", "eig", "eigh", "eigvals", "eigvalsh", "inv"]
        ],
        *[(f"xp.linalg.{name}(v)", "2 dimensions") for name in ["qr", "svd", "svdvals", "pinv"]],
    ],
}
# NumPy lacks these functions, or lets these calls pass.
OWN = {
    ValueError: [
        ("xp.top_k(v, 4)", "4.*3"),
        ("xp.top_k(v, -1)", "-1"),
        ("xp.top_k(v, 1, mode='best')", "mode"),
        ("xp.tril(v)", "2 dimensions"),
        ("xp.fft.fftfreq(0)", "positive"),
        ("xp.fft.fftfreq(2, dtype=xp.int8)", "int8"),
    ],
    AxisError: [("xp.top_k(v, 1, axis=1)", "axis 1")],
    IndexError: [("v[xp.asarray([2**64 - 1], dtype=xp.uint64)]", "18446744073709551615")],
    TypeError: [
        ("xp.astype(z, xp.float64)", "complex128.*float64"),
        ("v[:] = z", "complex128.*float64"),
        ("v[[0, 1, 2]] = z", "complex128.*float64"),
        ("xp.sum(z, dtype=xp.float64)", "complex128.*float64"),
        ("xp.top_k(z, 1)", "complex128"),
        ("xp.zeros(2, dtype=object)", "not supported"),
    ],
    OverflowError: [
        ("xp.where(b, i, 1000)", "1000.*int8"),
        ("xp.arange(300, dtype=xp.int8)", "299.*int8"),
    ],
}


def _rows(table):
    rows = [(code, error, text) for error, pairs in table.items() for code, text in pairs]
    return [pytest.param(*row, id=row[0]) for row in rows]


def _run(statement, xp, arrays):
    exec(statement, {**arrays, "xp": xp, "frozen": xp.broadcast_to(arrays["v"], (2, 3))})


@pytest.mark.parametrize(("statement", "error", "cause"), _rows(SHARED) + _rows(OWN))
def test_a_bad_call_names_its_cause_and_changes_nothing(statement, error, cause):
    arrays = {name: make(values) for name, values in VALUES.items()}
    with pytest.raises(error, match=cause):
        _run(statement, xt, arrays)
    for name, values in VALUES.items():
        assert_matches(arrays[name], values)


def test_the_table_holds_the_exceptions_that_numpy_raises():
    for error, pairs in SHARED.items():
        for statement, _ in pairs:
            with pytest.raises(error):
                _run(statement, np, {name: values.copy() for name, values in VALUES.items()})


def test_nan_on_the_diagonal_gives_no_plausible_eigenvalues():
    matrices = make([[[np.nan, 0], [0, 1]], [[2, np.nan], [0, 1]]])
    assert_matches(xt.linalg.eigvalsh(matrices), np.array([[np.nan, np.nan], [1, 2]]))
