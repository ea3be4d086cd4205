"""Products that are cut into blocks: those with a large cast, and long ones in NumPy's BLAS."""

import numpy as np
import pytest
from arrays import assert_matches, make, normal, read, whole_numbers

import xtensor as xt
from xtensor._namespace.common import blocked_matmul

pytestmark = pytest.mark.usefixtures("on_the_cpu")


@pytest.mark.parametrize(
    "dtypes", [("int8", "float64"), ("float16", "float16"), ("bool", "int32"), ("float32", "F")]
)
@pytest.mark.parametrize(
    "shapes",
    [
        ((1500, 1501), (1501,)),
        ((1501,), (1501, 1500)),
        ((2_200_000,), (2_200_000,)),
        ((2100, 1030), (1030, 5)),
        ((3, 1, 500, 1500), (2, 1500, 3)),
        ((700,), (5, 700, 700)),
    ],
)
def test_a_product_casts_a_block_at_a_time(shapes, dtypes):
    a, b = (
        np.rint(normal(*shape, seed=seed)).astype(dtype)
        for seed, (shape, dtype) in enumerate(zip(shapes, dtypes, strict=True))
    )
    # Sums of small whole numbers are exact in any order.
    expected = np.asarray(a.real.astype(float) @ b.real.astype(float))
    product = make(a) @ make(b)
    assert product.dtype == np.result_type(a, b)
    np.testing.assert_array_equal(read(product), expected.astype(product.dtype), strict=True)


@pytest.mark.parametrize("shapes", [("k", "k"), ("2k", "k"), ("k", "k2"), ("22k", "k2")])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_long_products_do_not_stall_in_a_library(shapes, dtype, monkeypatch):
    """Off x86 floats take this path. The stand-in is a BLAS that keeps one running sum."""

    def one_running_sum(a, b):
        a, b = read(a), read(b)
        assert a.shape[-1] == len(b)
        total = np.cumsum(np.broadcast_to(a.flat[0] * b.flat[0], len(b)))[-1]
        return xt.full(a.shape[:-1] + b.shape[1:], total)

    depth = 2**24 + 2**20 + 2
    one = xt.ones((), dtype=dtype)
    a, b = (xt.broadcast_to(one, [depth if n == "k" else 2 for n in s]) for s in shapes)
    monkeypatch.setattr(blocked_matmul, "library_matmul", one_running_sum)
    assert_matches(
        blocked_matmul.fallback_matmul(a, b), np.full(a.shape[:-1] + b.shape[1:], depth, dtype)
    )


def test_long_products_in_numpys_own_blas():
    ones = xt.ones(2**25, dtype=xt.float32)
    assert float(blocked_matmul.fallback_matmul(ones, ones)) == 2**25
    a, b = whole_numbers((2, 3, 200_000)) // 32
    found = blocked_matmul.fallback_matmul(
        *(xt.asarray(x, dtype=xt.complex64) for x in (a * 1j, b.T))
    )
    assert_matches(found, (a * 1j @ b.T).astype(np.complex64))
