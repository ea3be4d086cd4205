"""Where CuPy's FFTs and solvers differ from NumPy's, a GPU gives the CPU's result or exception."""

import re

import numpy as np
import pytest
from arrays import LAYOUTS, Near, assert_matches, make, overlaps, read, real_dtype, sample, wide
from factorisations import verify_eig, verify_eigh, verify_qr, verify_svd
from library_calls import LIBRARY_CALLS
from numpy.linalg import LinAlgError

import xtensor as xt

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
MANY_AXES = ["fftn", "ifftn", "rfftn", "irfftn"]
SOLVERS = [name.removeprefix("linalg.") for name in LIBRARY_CALLS if name.startswith("linalg.")]
DTYPES = [np.dtype(name) for name in ("float32", "float64", "complex64", "complex128")]
every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def signal(name, shape, precision="float64"):
    real = name in ("rfft", "rfftn", "ihfft")
    return sample(shape, precision if real else np.result_type(precision, 1j), "tame")


def check_transform(name, x, **options):
    """`x` is an Array, which must stay as it is."""
    values = read(x)
    exact = getattr(np.fft, name)(wide(values), **options)
    dtype = np.result_type(x.dtype, 1j) if exact.dtype.kind == "c" else real_dtype(x.dtype)
    found = getattr(xt.fft, name)(x, **options)
    assert_matches(found, Near(exact, dtype, 16, abs(exact).max(initial=0)), options)
    assert_matches(x, values)
    assert not overlaps(found, x)


@pytest.mark.parametrize("name", MANY_AXES)
def test_a_size_of_minus_one_is_the_whole_axis(name):
    for s in (-1, -1), (-1, 4), (7, -1):
        check_transform(name, make(signal(name, (4, 6))), s=s, axes=(0, 1))


@pytest.mark.parametrize("name", ONE_AXIS + MANY_AXES)
def test_sizes_below_one_are_refused(name):
    for n in -2, 0:
        options = {"n": n} if name in ONE_AXIS else {"s": (3, n)}
        with pytest.raises(ValueError, match=f"{name}: needs at least 1 point .* not {n}"):
            getattr(xt.fft, name)(xt.ones((4, 6)), **options)


@pytest.mark.parametrize("name", ["irfft", "hfft", "irfftn"])
def test_one_term_gives_no_points_by_default(name):
    with pytest.raises(ValueError, match="at least 1 point"):
        getattr(xt.fft, name)(xt.ones((2, 1)))


@pytest.mark.parametrize("name", MANY_AXES)
def test_sizes_that_happen_to_be_the_shape(name):
    for axes in (1, 0), (0, 1):
        check_transform(name, make(signal(name, (4, 6))), s=(4, 6), axes=axes)


@pytest.mark.parametrize("name", MANY_AXES)
def test_an_axis_that_is_named_twice(name):
    for s, axes in ((3, 8), (1, 1)), ((8, 3), (1, 1)), ((2, 5, 4), (0, 0, 1)), (None, (1, 1)):
        check_transform(name, make(signal(name, (4, 6))), s=s, axes=axes)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_view_that_is_not_aligned_to_a_complex_item(precision):
    x = make(signal("rfftn", (2, 3, 5), precision))[1]
    assert x.data_ptr % (2 * x.itemsize)
    check_transform("rfftn", x)
    check_transform("rfftn", x, s=(2, 5), axes=(0, 1))
    check_transform("rfft", x[0])


@pytest.mark.parametrize("name", ONE_AXIS + MANY_AXES)
def test_an_empty_batch_of_transforms(name):
    options = {"axis": 1} if name in ONE_AXIS else {"axes": (1, 2)}
    check_transform(name, make(signal(name, (0, 4, 6), "float32")), **options)
    # A view that is contiguous in neither order takes another path through CuPy.
    check_transform(name, make(signal(name, (2, 4, 6)))[:0], **options)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", ONE_AXIS + MANY_AXES)
def test_an_empty_axis_is_padded_with_zeros(name, device):
    options = {"n": 4} if name in ONE_AXIS else {"s": (3, 4)}
    np.full((3, 3), np.nan, complex)  # leaves NaN in memory that NumPy will use again
    found = read(getattr(xt.fft, name)(xt.ones((3, 0), device=device), **options))
    assert found.shape == (3, 3 if name in ("rfft", "rfftn", "ihfft") else 4)
    assert not found.any()


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", ["irfft", "hfft"])
def test_terms_that_should_be_real_and_are_not(name, precision):
    for n in None, 1, 2, 5, 6, 8, 9, 12:
        for axis in 0, 1:
            check_transform(name, make(signal(name, (5, 5), precision)), n=n, axis=axis)
    # cuFFT is known to mix in the first term's imaginary part at this size.
    check_transform(name, make(signal(name, (4097,), precision)))


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_irfftn_of_input_that_is_not_hermitian(norm):
    x = make(signal("irfftn", (3, 4, 5)))
    for s, axes in (None, None), ((4, 7), (1, 2)), ((6, 4), (2, 0)), ((3,), (1,)):
        check_transform("irfftn", x, s=s, axes=axes, norm=norm)


@pytest.mark.parametrize("name", ONE_AXIS + MANY_AXES)
def test_transforms_in_every_layout(name):
    for layout in set(LAYOUTS) - {"broadcast"}:
        x = make(signal(name, (3, 4, 5), "float32"), layout)
        for options in [{"axis": 0}, {"n": 3}] if name in ONE_AXIS else [{}, {"axes": (0, 1)}]:
            check_transform(name, x, **options)


def positive_definite(shape, dtype):
    values = sample(shape, dtype, "tame")
    return (values + values.mT.conj() + 30 * np.eye(shape[-1])).astype(dtype)


def close(values, dtype):
    return Near(values, dtype, 64, np.abs(values).max(initial=0))


def call(name, x):
    return getattr(xt.linalg, name)(*[x] * (2 if name == "solve" else 1))


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple) else (result,)


def check_against_the_cpu(name, values):
    try:
        expected = call(name, xt.asarray(values, device="cpu"))
    except LinAlgError as error:
        with pytest.raises(LinAlgError, match=re.escape(str(error))):
            call(name, make(values))
    else:
        found = as_tuple(call(name, make(values)))
        assert {part.device for part in found} == {xt.Device("cuda")}
        for k, (part, wanted) in enumerate(zip(found, read(as_tuple(expected)), strict=True)):
            # The CPU's own kernels round otherwise than LAPACK, and choose other signs.
            if (name, k) == ("eigh", 1):
                part, wanted = abs(part), abs(wanted)
            size = abs(wanted[np.isfinite(wanted)]).max(initial=0)
            assert_matches(part, Near(wanted, wanted.dtype, 2, size), values)


@pytest.mark.parametrize("stack", [(), (2,), (0,), (2, 1)], ids=str)
def test_a_solve_with_no_columns(stack):
    a = make(positive_definite((*stack, 3, 3), "float32"))
    assert_matches(xt.linalg.solve(a, xt.ones((3, 0))), np.ones((*stack, 3, 0)))
    if a.size:
        with pytest.raises(LinAlgError, match="singular"):
            xt.linalg.solve(xt.zeros_like(a), xt.ones((3, 0)))


@pytest.mark.parametrize("name", SOLVERS)
def test_empty_matrices_and_stacks(name):
    shapes = [(0, 0), (2, 0, 0), (0, 3, 3)]
    shapes += [(3, 0), (0, 3), (2, 3, 0), (0, 3, 2)] if name in ("qr", "svd") else []
    for shape in shapes:
        for dtype in "float32", "complex128":
            check_against_the_cpu(name, np.zeros(shape, dtype))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", SOLVERS)
def test_matrices_that_are_not_finite(name, value):
    for shape in (1, 1), (3, 3), (2, 2, 2), (2, 3, 3):
        for row, column in (0, 0), (-1, 0), (0, -1):
            values = positive_definite(shape, "float32")
            values.reshape(-1, *shape[-2:])[0, row, column] = value
            check_against_the_cpu(name, values)


@pytest.mark.parametrize("shape", [(3, 3), (2, 3, 3), (2, 257, 257)], ids=str)
def test_failures_in_the_first_matrix_raise(shape):
    values = positive_definite(shape, "float64") + 300 * np.eye(shape[-1])
    first = values.reshape(-1, *shape[-2:])[0]
    first[1, :] = first[:, 1] = 0
    for name in "cholesky", "inv", "solve":
        with pytest.raises(LinAlgError, match=r"a matrix is (singular|not positive definite)"):
            call(name, make(values))
    sign, size = read(xt.linalg.slogdet(make(values)))
    assert (sign.flat[0], size.flat[0]) == (0, -np.inf)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_single_precision_determinants_far_from_one(dtype):
    values = sample((50, 3, 3), dtype, "tame") + 9 * np.eye(3, dtype=dtype)
    for scale in 1e11, 1e-12:
        exact = np.linalg.det(wide(values * scale))
        assert_matches(xt.linalg.det(make(values * scale)), Near(exact, dtype, 2))


@pytest.mark.simulated
@pytest.mark.parametrize("name", ["eig", "eigvals"])
def test_a_failure_to_converge_before_the_last_matrix(name, monkeypatch):
    from simulator import cusolver

    statuses = iter([1, 0])
    report = cusolver._report
    monkeypatch.setattr(cusolver, "_report", lambda info, _: report(info, next(statuses)))
    with pytest.raises(LinAlgError, match=f"linalg.{name}"):
        call(name, make(sample((2, 3, 3), float, "tame")))


@every_dtype
@pytest.mark.parametrize("shape", [(4, 4), (2, 4, 4), (2, 33, 33)], ids=str)
def test_hermitian_functions_read_only_their_triangle(shape, dtype):
    full = positive_definite(shape, dtype)
    lower = np.tril(full) + np.triu(np.full_like(full, 77), 1)
    factor = np.linalg.cholesky(wide(full))
    assert_matches(xt.linalg.cholesky(make(lower)), close(factor, dtype))
    assert_matches(xt.linalg.cholesky(make(lower.mT), upper=True), close(factor.mT, dtype))
    values = np.linalg.eigvalsh(wide(full))
    assert_matches(xt.linalg.eigvalsh(make(lower)), close(values, real_dtype(dtype)))
    verify_eigh(read(xt.linalg.eigh(make(lower))), full)


@every_dtype
@pytest.mark.parametrize("stack", [(), (2,)], ids=str)
def test_factors_of_tall_wide_and_deficient_matrices(stack, dtype):
    # CuPy changes to another routine past 32 rows or columns.
    for shape in (5, 3), (3, 5), (33, 4), (4, 33):
        for rank in 0, 2, 33:
            values = sample((*stack, *shape), dtype, "tame")
            values[..., rank:, :] = 0
            for full, mode in (False, "reduced"), (True, "complete"):
                verify_svd(read(xt.linalg.svd(make(values), full_matrices=full)), values, full)
                verify_qr(read(xt.linalg.qr(make(values), mode=mode)), values, mode)


@every_dtype
@pytest.mark.parametrize("stack", [(), (2, 2)], ids=str)
def test_eigenvalues_in_conjugate_pairs(stack, dtype):
    rotation = np.array([[9, -5, 0], [5, 9, 0], [0, 0, 7]], dtype)
    values = rotation + sample((*stack, 3, 3), dtype, "tame")
    verify_eig(read(xt.linalg.eig(make(values))), values)


@pytest.mark.parametrize("name", SOLVERS)
def test_solvers_neither_change_nor_share_their_input(name):
    for shape in (1, 1), (3, 3), (2, 1, 1), (2, 3, 3):
        values = positive_definite(shape, "float64")
        for layout in "contiguous", "transposed", "reversed":
            x = make(values, layout)
            parts = [x, *as_tuple(call(name, x))]
            assert_matches(x, values)
            assert not any(overlaps(a, b) for i, a in enumerate(parts) for b in parts[:i])


@pytest.mark.parametrize("n", [3, 257])
def test_solve_broadcasts(n):
    a = positive_definite((2, 1, n, n), "float64") + 300 * np.eye(n)
    for shape in (n,), (n, 2), (3, n, 1):
        b = sample(shape, "complex64", "tame")
        assert_matches(xt.linalg.solve(make(a), make(b)), close(np.linalg.solve(a, b), complex))
