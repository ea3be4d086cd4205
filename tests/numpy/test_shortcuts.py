"""Each short way gives what the general way does: values, layout, views, errors and warnings."""

import copy
import inspect
import itertools
import operator
import pickle
import pydoc
import re
import sys
import weakref

import numpy as np
import pytest
from both_ways import allowing, assert_same_both_ways

import xtensor as xt
import xtensor.numpy as xnp
from xtensor._numpy import small_calls

# `v` and `w` are vectors of 6, `M` a matrix of 6 by 4, `k` positions, `m` a mask and `s` a scalar.
EXACT = """
xt.zeros(3); xt.zeros((2, 3), dtype=v.dtype); xt.ones((), dtype=v.dtype); xt.ones(-1); xt.zeros(2.0)
xt.empty((2, 0)); xt.empty_like(M).strides; xt.zeros_like(M); xt.ones_like(v); xt.zeros(shape=2)
np.zeros(3); np.zeros((2, 3), v.dtype); np.ones(2, int); np.ones(2, "U1"); np.zeros(3, shape=2)
np.empty(2, bool).dtype; np.empty_like(M).strides; np.zeros_like(M); np.ones_like(v); np.zeros(True)
xt.arange(5); xt.arange(2, 9, 3); xt.arange(5, 0, -2); xt.arange(0, 1, 0.25); xt.arange(0.0, 1, 0.1)
np.arange(5); np.arange(-2.0, 3); np.arange(3, 3); np.arange(0, 5, 0); np.arange(4, step=2)
np.arange(stop=3); np.arange(-0.0, 2); xt.arange(3, step=2.0); np.arange(2**31, 2**31 + 2)
xt.asarray(v); xt.asarray(s); xt.asarray([1, 2.5]); xt.asarray([[True], [False]])
xt.asarray([v, w]); np.asarray(M); np.asanyarray(s); np.array(M); np.array([v, w]); np.array([s, s])
np.array([v, k[:2]]); np.array(([1, 2], (3, 4))); np.array([2**63]); np.copy(M); M.copy()
M.flatten(); M.tolist(); s.tolist(); M.astype(float); M.astype(np.int32); M.astype(bool)
v.astype(v.dtype); M.tobytes(); s.astype(complex); M.ravel(); np.ravel(M); M.transpose()
np.transpose(M); M.reshape(4, 6); M.reshape(-1); M.reshape(5); M.reshape((2, -1))
np.reshape(M, (24,)); xt.reshape(M, (3, 8)); np.reshape(s, 1); M.reshape(); xt.concat((v, w))
xt.concat([M, M], axis=1); np.concatenate([M, M], -1); np.concatenate([v, M]); np.concatenate([])
np.concatenate([v, k]); np.stack([v, w]); np.stack([M, M], 2); np.stack([v, w], 2)
xt.stack([v, w], axis=1); np.stack([v, k[:2]], 1); np.vstack([v, w]); np.vstack([M, v[:4]])
np.column_stack([M, v]); np.column_stack((v, w)); np.append(v, 1.5); np.append(v, w)
np.append(M, v); M.sum(); M.sum(0); np.sum(M, axis=(0, 1), keepdims=True); M.sum(2)
xt.sum(M, dtype=complex); M.prod(1); M.max(); np.amin(M, 1); xt.max(M, axis=0); xt.min(v); M.any()
np.all(M, 0); M.argmax(); M.argmin(1); M.mean(); np.mean(M, -1); xt.mean(M, axis=0); M.std()
np.var(M, 0); M.argmax((0, 1)); M.sum(True); np.count_nonzero(m); np.count_nonzero(v); np.nonzero(v)
m.nonzero(); np.where(m, v, w); np.where(m, v, k); np.clip(v, 0, 2); xt.clip(v, -1.5, 2)
np.clip(v, 2, -1); np.clip(v, float("nan"), 1); np.sort(v); np.sort(M, 0); xt.sort(M, axis=1)
np.sort(v, stable=True); np.sort(v, 1); np.dot(v, w); np.dot(v, M); M.dot(v); np.add(v, w, out=v)
np.multiply(v, 2, w); np.less(v, w, out=v); np.add(1, 2, v); np.sqrt(k, out=v); np.add(v, M, out=v)
np.add(v, 2**70, out=v); np.isnan(v, v); np.abs(v, out=w); v[3]; v[-7]; M[1, 2]
M[k[0], np.int64(1)]; v[k]; v[k + 1]; v[-k]; M[k]; M[:, k % 4]; M[k, k % 4]; v[m]; v[[1, 5]]
M[[0, 1], [2, 3]]; v[[True] * 6]; v[[1.0]]; v[[]]; M[M != 0]; M[:, [9]]; list(v); v[3] = 2; v[3] = s
v[1] = 1j; v[0] = 300; v[0] = np.float64(2.5); M[1, 2] = float("nan"); v[9] = 0; v[k] = 1.5
v[k + 1] = 1.5; v[k] = w; M[k] = 1; M[:, [0, 2]] = 3; v[m] = 0; v[m] = 1j; v[m] = w[m]
M[M != 0] = 2; v[1:] = v[:-1]; v[:] = v[::-1]; v[::2] = w[:3]; M[:, 0] = v; M[0] = M[:4, 0]
v[:] = k; v[:3] = [1, 2, 3]; v[:2] = [0.5, 300]; v[:2] = [1, 2, 3]; v[3] += 1; k[k] = 1.5
m[m] = False; np.argsort(k); np.argpartition(k, 2); np.partition(k, 2); np.lexsort((k, m))
np.unique(k); np.unique(k, return_counts=True, return_inverse=True); np.searchsorted(np.sort(v), w)
np.take(M, k); M.take(k, axis=0); np.take(v, 2); np.take(v, k + 1); np.repeat(v, k); v.repeat(2)
np.compress(m, v); np.choose(k % 2, [v, w]); np.delete(v, 2); np.delete(M, [0, 1], 0)
np.insert(v, 2, 1); np.indices((2, 3)); np.unravel_index(k, (2, 3)); np.unravel_index(4, (2, 3))
np.ravel_multi_index((k, k), (6, 6)); np.put(v, k, 1); np.put(v, [0, 9], 1); np.putmask(v, m, w)
np.place(v, m, [1]); np.add.at(v, k, 1); np.multiply.at(v, k, 3); np.add.at(v, k + 1, w)
np.flip(M); np.flip(M, 0); np.moveaxis(M, 0, 1); np.split(v, 2); np.split(M, [1, 3])
np.split(v, [9]); M[None].squeeze(); M.swapaxes(0, 1); np.flip(s); np.sign(v); np.rint(v)
np.fabs(v); np.frexp(v); np.modf(v); np.spacing(v); np.divmod(v, w); np.gcd(v, 12); np.lcm(v, w)
np.heaviside(v, 0.5); np.ldexp(v, k); np.reciprocal(v); np.bitwise_count(v)
np.maximum.accumulate(v); np.add.accumulate(M, 1); np.array([1, 2], float)
np.array([1.9, -2.9], "i1"); np.array(3); np.array([]); np.array(range(3))
np.array([300], np.uint8); np.array(["a"]); np.array(M, "f4", order="F"); np.array(s)
np.copy(M, "F"); np.asarray(v, float); np.asarray(v, dtype=v.dtype)
xt.asarray([1, 2], dtype=xt.float64); xt.asarray(v, dtype=xt.int64); np.asarray(v, bool)
np.array(v, ndmin=2, copy=None); np.fix(v); np.ascontiguousarray(M); np.asfortranarray(M)
np.ravel(M, "K"); np.full((2, 3), True); np.isposinf(v); np.full(3, 2.7, int); np.full(2, s)
np.zeros((2, 3), complex, "F"); np.arange(0, 1, 0.1); np.isneginf(v); np.arange(5, 0, -1, "u1")
np.arange(s); np.hstack([v, w]); np.hstack((M, M)); np.append(M, 1); np.concatenate([v, [1, 2]])
np.concatenate([v, w], None); np.rollaxis(M, 1); np.rot90(M); np.copyto(v, w)
np.copyto(v, 7, where=m); np.copyto(k, v); np.fill_diagonal(M, 1); np.fmax(v, w)
np.divide(v, w, out=v, where=m); np.add(v, 2, dtype=np.float32); np.add(v, w, where=m, out=None)
np.sqrt(v, w, where=m); np.less(v, 1000, out=m); np.take(v, k, out=w)
np.add(v, v[::-1], v, where=m); np.add.reduce(M); np.maximum.reduce(M, 1, keepdims=True)
np.logical_or.reduce(M, None); np.bitwise_xor.reduce(v); np.fmax.accumulate(v)
np.add.at(v, k, w[:1]); np.maximum.at(M, k, w[:4]); np.add.at(v, k.reshape(3, 2), w[:2])
np.add.at(v, [[0, 1], [1, 2]], w[:2]); np.add.at(v, k, w[:2]); np.repeat(v, 2**62)
np.repeat(v, k + 2**62); np.bincount(k + (2**63 - 6)); np.choose(k % 2, [v, 1e300])
np.take(v, k + 2**62, mode="wrap"); np.put(v, k + 2**62, 1, "wrap"); np.split(v, [None])
v.dtype.kind == "f" and np.multiply.at(v, k, 1e300)
"""
ROUNDED = """
np.convolve([1e308, 1e308, -1e308], np.ones(3), "valid"); np.interp(v, [2, 3], (v[0], v[1]))
np.subtract.reduce(M); np.add.reduce(M, 1, initial=1.5); np.hypot.reduce(v)
np.einsum("i,j,k,l->", *[np.ones(250)] * 4); np.vdot(v, w); xt.vecdot(v, w); np.bincount(k, v)
np.convolve(v, w[:3]); np.correlate(v, w[:3]); np.correlate(v, w, "full"); np.einsum("i,ij", v, M)
np.einsum("ij->ji", M); np.einsum("i,i", v, w); np.interp(v, k.cumsum(), w)
np.interp(0.5, [0, 1], w[:2]); np.add.reduceat(v, [0, 2])
np.fft.fftfreq(6); np.fft.rfftfreq(5, 0.1)
"""
DTYPES = "float64 float32 float16 complex128 complex64 int64 int32 uint8 bool"


def _calls(text):
    return re.split(r"; |\n", text.strip())


def _operands(dtype, layout):
    rng = np.random.default_rng(0)

    def draw(*shape):
        values = rng.integers(0, 40, shape) / 4 - 3 * (dtype[0] != "u")
        x = xt.asarray((values + 1j * values[::-1] if dtype[0] == "c" else values).astype(dtype))
        if layout == "strided":
            return xt.flip(x.T.copy().T)
        return xt.broadcast_to(x, shape) if layout == "read-only" else x

    k, m = xt.asarray([2, 0, 5, 2, 1, 3]), xt.asarray([True, False, True, True, False, False])
    return [draw(6), draw(6), draw(6, 4), k, m, draw(1)[0]]


@pytest.mark.parametrize("call", _calls(EXACT) + _calls(ROUNDED))
def test_a_call_both_ways(call):
    scope = {"np": xnp, "xt": xt}
    is_statement = re.search(r" \+?= ", call)
    exec(f"def run(v, w, M, k, m, s): {'' if is_statement else 'return '}{call}", scope)
    for dtype, layout in itertools.product(DTYPES.split(), ["dense", "strided", "read-only"]):
        assert_same_both_ways(
            scope["run"], lambda d=dtype, k=layout: _operands(d, k), call in _calls(ROUNDED)
        )


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
@pytest.mark.parametrize("shape", [(129,), (3, 500), (2000,)])
@pytest.mark.parametrize("special", [1, 0.0, -0.0, np.nan])
def test_a_longer_sort_both_ways(dtype, shape, special):
    values = np.random.default_rng(0).normal(size=shape) * 50
    values[..., ::7] = special if dtype != "int64" else 0
    assert_same_both_ways(xt.sort, lambda: [xt.asarray(values.astype(dtype))])


def test_every_short_way_has_a_call():
    names = {name.rpartition(".")[2] for name in [*small_calls._SHORTCUTS, *small_calls._TWINS]}
    assert names - set(re.findall(r"\.(\w+)\(", EXACT + ROUNDED)) <= {"amax"}


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "pow", "lt", "le", "gt", "ge", "eq", "ne"]
)
def test_an_operator_on_scalars_both_ways(name):
    numbers = [0, 2, -3, 2**53 + 1, -(2**63), 2**63, 0.0, -0.0, 2.0**53, 1.5, np.inf, np.nan]
    function = getattr(operator, name)
    for a, b in itertools.product(numbers, numbers):
        for convert in (lambda x: x), (lambda x: np.array(x)[()]), xt.asarray:
            assert_same_both_ways(
                lambda x, y: (function(x, y), function(y, x), -x),
                lambda a=a, b=b, convert=convert: [xt.asarray([a])[0], convert(b)],
            )


@pytest.mark.parametrize("size", [None, 1, 2, 3, 5, 6, (2, 7), 511, 512, 513, 0, -1, ()])
@pytest.mark.parametrize(
    "bounds", [(0, 1), (-2.5, 3), (1, 0), (2, -1), (-1e308, 1e308), (0.0, 0.0)]
)
def test_random_draws_both_ways(size, bounds):
    def draws():
        rng = xt.random.Generator(7)
        xt.random.seed(8)
        found = [rng.random(size), xt.random.standard_normal(size), rng.normal(*bounds, size)]
        return [*found, xt.random.uniform(*bounds, size), rng.state, xt.random.get_state()]

    assert_same_both_ways(draws, list)


@pytest.mark.parametrize(
    "call",
    [
        "np.zeros(2)",
        "xt.zeros(2)",
        "xt.arange(2.0)",
        "xt.asarray([1.5])",
        "np.array([1.5])",
        "xt.random.normal(0, 0)",
    ],
)
def test_the_default_dtype_counts_both_ways(call):
    with xt.defaults(dtype=xt.float32):
        assert_same_both_ways(lambda: eval(call, {"np": xnp, "xt": xt}), list)


@pytest.mark.parametrize("function", [xt.sum, xt.zeros, xnp.sum, xnp.take, xt.Array.reshape])
def test_it_is_still_a_function_to_python(function):
    assert inspect.isfunction(function)
    assert inspect.signature(function).return_annotation is not inspect.Signature.empty
    assert function.__doc__.partition("\n")[0] in pydoc.render_doc(function)
    assert f"def {function.__name__}(" in inspect.getsource(function)
    assert pickle.loads(pickle.dumps(function)) is copy.deepcopy(function) is function
    assert weakref.ref(function)() is function


def test_a_small_call_runs_no_python_of_xtensors(on_the_cpu):
    v, k, frames = xt.arange(6.0), xt.arange(3), []
    with allowing(shortcuts=True, twins=True), xt.fuse(enabled=False):
        v.sum()
        sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code))
        results = xnp.zeros(3), v.sum(), v[[1, 2]], xnp.take(v, k), xt.random.normal(), v[1] * 2
        sys.setprofile(None)
    assert frames == []
    assert all(type(x) is xt.Array for x in results)
