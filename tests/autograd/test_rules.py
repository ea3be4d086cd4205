"""Every rule against first- and second-order finite differences, in both modes and batched."""

import math

import mpmath
import numpy as np
import pytest
from arrays import Near, assert_matches, make, sample
from calls import CALLS, RANDOM, SHAPED_BY_VALUES
from transform_checks import check_all, floats_of

import xtensor as xt
from xtensor import fft, linalg, special
from xtensor.autograd import check_grads, grad, jacobian, variable


def random(shape, dtype=float, seed=0):
    return make(sample(shape, dtype, "tame", seed), "transposed")


# Inside every function's domain, and away from its steps and ties.
GENERIC = np.array([[0.91, 0.13, 0.27], [0.19, 0.83, 0.06], [0.31, 0.23, 0.72]])
SHIFTED = {"acosh": 1, "where": 0.5, "clip": 0.8, "x[mask]": 0.5}
# Their vectors have arbitrary phases; test_factorisations has them.
PHASED = {"eig", "eigh", "svd"}


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", sorted(CALLS.keys() - PHASED))
def test_every_function(name, dtype):
    x = make(GENERIC + SHIFTED.get(name, 0) + (0.1j * GENERIC.T if dtype is complex else 0))
    try:
        results = floats_of(CALLS[name](x))
    except TypeError:
        assert dtype is complex
        return
    if results:
        check_all(
            lambda x: floats_of(CALLS[name](x)), [x], name not in SHAPED_BY_VALUES, name in RANDOM
        )
    else:
        CALLS[name](variable(x))


FOR_COMPLEX = ["add", "subtract", "multiply", "divide", "pow"]
FOR_REAL = [
    "floor_divide",
    "remainder",
    "maximum",
    "minimum",
    "atan2",
    "copysign",
    "hypot",
    "logaddexp",
]


@pytest.mark.parametrize("name", FOR_COMPLEX + FOR_REAL)
def test_operands_that_broadcast_promote_or_are_constant(name):
    function = getattr(xt, name)
    a, b = abs(random((2, 1, 3))) + 0.5, random((4, 1), seed=1)
    check_all(function, [a, b])
    for constant in 1.7, 2, np.float32(0.3), [0.7], np.array([1.1]), make([3]):
        check_all(lambda x, c=constant: (function(x, c), function(c, x)), [a])
    if name in FOR_COMPLEX:
        check_all(function, [a, random((3,), complex)])
        check_all(function, [random((3,), complex), a])


def test_clip_and_where_by_each_operand():
    a, b, c = (random(shape, seed=k) for k, shape in enumerate([(6, 5), (5,), (6, 1)]))
    check_all(xt.clip, [a, b, c])
    check_all(lambda b, c: xt.where(a > 0, b, c), [b, c])
    check_all(lambda a, b: xt.nextafter(a, b), [a, b])


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), ()], ids=str)
@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "mean", "var", "nanmean"])
def test_reductions(name, axis, dtype):
    def both(x):
        return [getattr(xt, name)(x, axis=axis, keepdims=keep) for keep in (False, True)]

    check_all(both, [random((2, 3, 4), dtype)])


@pytest.mark.parametrize("zeros", [0, 1, 2, 3])
@pytest.mark.parametrize("dtype", [float, complex])
def test_products_with_zeros(dtype, zeros):
    x = random((7, 2), dtype)
    x[[5, 1, 2][:zeros], 0] = 0
    check_all(lambda x: xt.prod(x, axis=0), [x])
    check_all(lambda x: xt.cumulative_prod(x, axis=0), [x])
    check_all(lambda x: xt.cumulative_prod(x, axis=1, include_initial=True), [x])
    positions = make([[0], [0], [0], [1], [1], [0], [2]])
    check_all(lambda a, x: xt.scatter_reduce(a, positions, x, "prod", axis=0), [x[:4], x])


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "min", "max"])
def test_scatter_reduce(reduce, include_self):
    positions = make([[0, 0, 2, -1, 0], [1, 1, 1, 1, 3]])
    check_all(
        lambda x, values: xt.scatter_reduce(
            x, positions, values, reduce, include_self=include_self
        ),
        [random((2, 4)), random((2, 5), seed=1)],
    )


KEYS = [
    "1",
    "1, 2, 0",
    "::-1, 1:",
    "..., None, 1",
    "[0, 0, 2]",
    ":, [1, 1], [0, 0]",
    "[[0], [2]], :, [1, -1]",
    "np.array([True, False, True])",
    "xt.asarray(1)",
    "np.eye(3, 4, dtype=bool)",
    "0:0",
    "[]",
]


@pytest.mark.parametrize("key", KEYS)
def test_reading_and_writing_by_subscript(key):
    key, x = eval(f"np.s_[{key}]"), random((3, 4, 2))

    def written(x, value):
        x[key] = value
        x[key] *= xt.sum(value)
        return x**2

    check_all(lambda x: x[key] ** 2, [x])
    for shape in x[key].shape, (), (1, *x[key].shape):
        check_all(written, [x, random(shape, seed=1)])


def test_views_by_strides_and_dtypes():
    x, z = random((12,)), make(sample((2, 3), complex, "tame"))
    check_all(lambda x: xt.as_strided(x[1:], (4, 3, 2), (16, 8, 0)) ** 2, [x])
    check_all(lambda x: xt.as_strided(x[9:], (4, 3), (-8, -8)) ** 2, [x])
    check_all(lambda x: x.view(xt.complex128)[1::2] ** 2, [x])
    check_all(lambda z: z.view(xt.float64) ** 2, [z])

    def swap_parts(z):
        z.real, z.imag = z.imag * 2, z.real**2
        return z * z

    check_all(swap_parts, [z])


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("right", [(3,), (3, 4), (2, 3, 4), (5, 1, 3, 4)], ids=str)
@pytest.mark.parametrize("left", [(3,), (2, 3), (2, 1, 3)], ids=str)
def test_matmul(left, right, dtype):
    check_all(xt.matmul, [random(left, dtype), random(right, dtype, 1)])


def _spectral(x):
    values, vectors = linalg.eigh(x)
    return values, (vectors * xt.exp(values)[..., None, :]) @ xt.conj(vectors).mT


def _singular_vectors(x, full):
    u, s, vh = linalg.svd(x, full_matrices=full)
    k = s.shape[-1]
    return s, u[..., :k] @ vh[..., :k, :], abs(u[..., :k]) ** 2, abs(vh[..., :k, :]) ** 2


def _eigenvectors(x):
    values, vectors = linalg.eig(x)
    return values, abs(vectors) ** 2, (vectors * xt.exp(values)[..., None, :]) @ linalg.inv(vectors)


SQUARE = {
    "cholesky": lambda x: linalg.cholesky(x + 9 * xt.eye(4), upper=True),
    "det": linalg.det,
    "eig": _eigenvectors,
    "eigh": _spectral,
    "slogdet": linalg.slogdet,
    "solve for a vector": lambda x: linalg.solve(x, x[0, 0] ** 2),
    "solve for a stack": lambda x: linalg.solve(x[0], x[..., :3] ** 2),
}
ANY_SHAPE = {
    "qr": linalg.qr,
    "complete qr": lambda x: linalg.qr(x, mode="complete").R,
    "svd": lambda x: _singular_vectors(x, False),
    "full svd": lambda x: _singular_vectors(x, True),
    "lstsq": lambda x: linalg.lstsq(x, x[0, :, 0] ** 2).solution,
}


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", SQUARE | ANY_SHAPE)
def test_factorisations(name, dtype):
    for shape in [(2, 4, 4)] + [(2, 5, 3), (2, 2, 4)] * (name in ANY_SHAPE):
        check_all((SQUARE | ANY_SHAPE)[name], [random(shape, dtype, 3)])


def test_the_determinant_of_a_singular_matrix():
    assert_matches(grad(linalg.det)(make([[1.0, 2], [2, 4]])), Near([[4, -2], [-2, 1]], float, 16))


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_transforms_that_cut_and_pad(name, norm):
    x = random((5, 4, 3), float if name in ("rfft", "ihfft") else complex)
    for n in None, 3, 4, 11:
        check_all(lambda x, n=n: getattr(fft, name)(x, n=n, axis=0, norm=norm) ** 2, [x])
    if several := getattr(fft, name + "n", None):
        options = {"s": (2, 7), "axes": (2, 0), "norm": norm}
        check_all(lambda x: several(x, **options) ** 2, [x])
        expected = several(x, **options).to_device("cpu")
        assert_matches(
            several(variable(x), **options).detach(), Near(expected, expected.dtype, 8, 9)
        )


def test_derivatives_of_gammaln():
    points = [-30.3, -2.5, -0.01, 0.01, 0.5, 1.0, 1.5, 7.25, 1e5]
    function = special.gammaln
    for order in range(3):
        function = grad(lambda x, f=function: xt.sum(f(x)))
        expected = [float(mpmath.psi(order, x)) for x in points]
        assert_matches(function(make(points)), Near(expected, float, 64, 1))


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (xt.abs, [0.0], [0]),
        (xt.max, [2.0, 1.0, 2.0], [0.5, 0, 0.5]),
        (lambda x: xt.maximum(x, 1), [1.0], [0.5]),
        (lambda x: xt.clip(x, 0, 1), [0.0, 1.0, 2.0], [1, 1, 0]),
        (lambda x: x**0 + x ** make([0.0]), [0.0], [0]),
        (lambda x: 0**x, [2.0], [0]),
        (lambda x: xt.hypot(x, x), [0.0], [0]),
        (lambda x: xt.logaddexp(x, 0), [math.inf, -math.inf], [1, 0]),
        (lambda x: xt.std(x) + xt.nanstd(x) + xt.angle(x * 1j), [0.0, 0.0], [0, 0]),
        (xt.nanstd, [1.0, math.nan, 3.0], [-0.5, 0, 0.5]),
        (special.logsumexp, [-math.inf, 5.0, 5.0], [0, 0.5, 0.5]),
        (lambda x: xt.sum(x[:0]) + xt.prod(x[:0]), [1.0], [0]),
        (lambda x: xt.addmm(1, [[2.0]], [3.0], alpha=x[0], beta=x[1]), [1.0, 0.0], [6, 1]),
    ],
)
def test_ties_and_edges(function, point, expected):
    assert grad(lambda x: xt.sum(function(x)))(make(point)).tolist() == expected


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64"])
def test_a_gradient_has_its_arrays_dtype_and_device(dtype):
    x = variable(xt.asarray([1, 2], dtype=dtype, device="cpu"))
    there = xt.asarray(x, device=xt.zeros(()).device)
    xt.sum(xt.real(there * make([3.0, 4.0]) + xt.astype(there, "complex128") ** 2)).backward()
    assert (x.grad.dtype, x.grad.device, x.grad.tolist()) == (x.dtype, "cpu", [5, 8])


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x: x.view(xt.float32), NotImplementedError, "viewed as float32"),
        (lambda x: linalg.svd(x).U, RuntimeError, "complete the basis"),
        (lambda x: linalg.qr(x, mode="complete").Q, RuntimeError, "complete the basis"),
        (lambda x: linalg.eigh(x[:2] * (1 + 1j))[1].imag, RuntimeError, "arbitrary phase"),
        (lambda x: xt.var(x, correction=x[0, 0]), TypeError, "tracked"),
        (lambda x: linalg.vector_norm(x, ord=x[0, 0]), TypeError, "tracked"),
        (lambda x: xt.copyto(np.zeros((3, 2)), x), TypeError, "tracked"),
        (
            lambda x: x.astype("float8_e5m2").astype(x.dtype),
            NotImplementedError,
            "holds no gradient",
        ),
        (lambda x: xt.linspace(x[0, 0], 1, 3), TypeError, "tracked"),
        (lambda x: xt.pad(x, 1, constant_values=x[0]), TypeError, "tracked"),
    ],
)
def test_what_has_no_derivative_raises(function, error, cause):
    with pytest.raises(error, match=cause):
        jacobian(function)(make(sample((3, 2), float, "tame")))


def test_the_checker_finds_wrong_derivatives():
    with pytest.raises(AssertionError, match="derivative 1 by array 1"):
        check_grads(lambda a, b: a * b * b.detach(), [random((2,)), random((2,))])
    with pytest.raises(AssertionError, match="derivative 2"):
        check_grads(lambda a: a.detach() ** 2 + 2 * a.detach() * (a - a.detach()), [random((2,))])
    with pytest.raises(TypeError, match="float32"):
        check_grads(xt.exp, [random((2,), "float32")])


@pytest.mark.parametrize("dtype", [float, complex])
def test_the_pseudo_inverse_where_singular_values_are_equal_or_cut_off(dtype):
    q = make(np.linalg.qr(sample((5, 3), dtype, "tame"))[0])
    check_all(lambda a: (linalg.pinv(a), linalg.pinv(a.T), linalg.lstsq(a, q[:, 0] ** 2)[0]), [q])
    check_all(lambda a: linalg.pinv(a, rtol=0.3), [q * make([4, 2, 0.5])])


@pytest.mark.parametrize("matrix", [np.arange(1.0, 10).reshape(3, 3) / 10, np.zeros((2, 2))])
def test_second_derivatives_of_a_singular_determinant(matrix):
    check_all(linalg.det, [make(matrix)])


def test_a_vector_beside_equal_eigenvalues():
    found = grad(lambda a: xt.sum(linalg.eigh(a)[1][:, -1] * linalg.eigh(a)[1][0, -1]))(
        np.diag([3.0, 1, 1])
    )
    assert found.tolist() == [[0, 0, 0], [0.5, 0, 0], [0.5, 0, 0]]


def test_many_equal_maxima_of_a_half_type():
    assert xt.all(grad(xt.max)(xt.ones(2**16, dtype=xt.float16)) == 2**-16)


def test_jvp_refuses_what_vjp_refuses():
    with pytest.raises(RuntimeError, match="complete the basis"):
        xt.autograd.jvp(lambda x: linalg.qr(x, mode="complete").Q, ([[1.0], [2]],), ([[1.0], [0]],))
