"""Functions that work in slabs: their results at the seams, and the memory that they take."""

import itertools

import numpy as np
import pytest
from arrays import make, read

import xtensor as xt
from xtensor import autograd
from xtensor._namespace.common import slabs
from xtensor.random import Generator

RANDOM = np.random.default_rng
MODES = "edge", "reflect", "symmetric", "wrap"


@pytest.fixture
def tiny_slabs(monkeypatch):
    monkeypatch.setattr(slabs, "CPU_SLAB", 7)
    monkeypatch.setattr(slabs, "GPU_SLAB", 7)


CALLS = [
    *[f"xt.pad(v, 3, {mode!r})" for mode in MODES],
    *[f"xt.pad(few, (v.size, 1), {mode!r})" for mode in MODES],
    "xt.pad(rows, 1, 'reflect')",
    "xt.isin(v, few)",
    "xt.isin(rows.T, 3, invert=True)",
    "xt.isclose(v, v[::-1])",
    *[f"xt.{name}(v)" for name in ("nanmean", "nanvar", "nanstd")],
    "xt.repeat(v, v)",
    "xt.repeat(few, xt.full(3, v.size // 3))",
    "xt.random.integers(3, 100, v.size, dtype=xt.uint8)",
    "xt.random.bernoulli(0.5, v.size)",
]


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("call", CALLS)
def test_scratch_is_smaller_than_a_long_input(call):
    v = xt.ones(2**24, dtype=xt.uint8)
    names = {"xt": xt, "v": v, "rows": v.reshape(-1, 32), "few": xt.arange(3, dtype=xt.uint8)}
    xt.empty_cache()
    before = xt.memory_stats().allocated
    result = eval(call, names)
    assert xt.memory_stats().peak - before - result.nbytes < v.nbytes


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("subscripts", ["ni,nj,nk->ijk", "ni,oij,nj->no", "ni,nj,ijk,nk->n"])
def test_einsum_holds_no_product_much_larger_than_its_operands(subscripts):
    x, cube = xt.ones((2**15, 32), dtype=xt.float32), xt.ones((32, 32, 32), dtype=xt.float32)
    operands = [x if len(term) == 2 else cube for term in subscripts.split("->")[0].split(",")]
    xt.empty_cache()
    before = xt.memory_stats().allocated
    result = xt.einsum(subscripts, *operands)
    assert xt.memory_stats().peak - before < 4 * x.nbytes
    assert xt.all(result == (32**2 if subscripts.endswith("no") else 2**15))


@pytest.mark.usefixtures("tiny_slabs")
class TestAtTheSeams:
    @pytest.mark.parametrize("shape", [(), (0, 9), (7,), (23,), (5, 3), (2, 3, 8), (4, 1, 2)])
    def test_slabs_cover_an_array_in_order(self, shape):
        x = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        parts = [x[key].ravel() for key in slabs.slabs(shape, xt.Device("cpu"))]
        assert max(map(len, parts)) <= 7 and np.array_equal(np.concat(parts), x.ravel())

    def test_isin_and_isclose(self):
        a, b = RANDOM(0).integers(0, 9, (2, 5, 11))
        assert np.array_equal(read(xt.isin(make(a), make(b[0, :4]))), np.isin(a, b[0, :4]))
        out = xt.empty(a.shape, dtype=bool)
        assert xt.isclose(make(a), make(b[0]), 0.1, make(b[:, :1] / 3), out=out) is out
        assert np.array_equal(read(out), np.isclose(a, b[0], 0.1, b[:, :1] / 3))

    @pytest.mark.parametrize("length", [3, 20])
    def test_repeat_and_its_gradient(self, length):
        values, counts = RANDOM(0).random((2, length)), RANDOM(1).integers(0, 12, length)
        counts[7:14] = 0
        x = autograd.variable(make(values))
        y = xt.repeat(x, make(counts), axis=1)
        assert np.array_equal(read(y.detach()), np.repeat(values, counts, 1))
        y.sum().backward()
        assert np.array_equal(read(x.grad), [counts] * 2)

    def test_stores_through_masks(self):
        values = RANDOM(0).random((5, 11))
        x = make(values.copy(), "transposed")
        x[x > 0.5] = 2
        assert np.array_equal(read(x), np.where(values > 0.5, 2, values))
        flags = xt.ones(30, dtype=bool)
        flags[1:][flags[:-1]] = False
        assert flags.tolist() == [True] + [False] * 29

    @pytest.mark.parametrize("dtype", ["bool", "uint8", "float64", "complex128"])
    @pytest.mark.parametrize(
        "subscripts", ["ni,nj,nk->ijk", "ni,oij,nj->on", "ij,ik,il,jm,km,lm->", "ni,nj,ijk,nk->n"]
    )
    def test_einsum(self, subscripts, dtype):
        random, terms = RANDOM(0), subscripts.split("->")[0].split(",")
        shapes = [[13 if label == "n" else 5 for label in term] for term in terms]
        values = [random.integers(0, 2 if dtype == "bool" else 9, s).astype(dtype) for s in shapes]
        found = xt.einsum(subscripts, *map(make, values))
        assert found.dtype == dtype and np.array_equal(read(found), np.einsum(subscripts, *values))

    def test_einsum_adds_half_precision_pieces_in_float32(self):
        x = xt.concat([xt.full((8, 4), 32.0), xt.full((8, 4), -32.0)]).astype(xt.float16)
        assert xt.all(xt.einsum("ni,nj,nk->ijk", x, x, x) == 0)

    def test_the_gradient_of_einsum(self):
        x = make(RANDOM(0).random((9, 3)))
        autograd.check_grads(lambda x: xt.einsum("ni,nj,nk->ijk", x, x, x), (x,))


@pytest.mark.parametrize(
    "draw",
    [
        lambda g: g.integers(-3, 100, (5, 9), dtype=xt.int8),
        lambda g: g.integers(0, 2**63 + 1, 45, dtype=xt.uint64),  # half of the words are rejected
        lambda g: g.bernoulli(0.4, (5, 3, 3), dtype=xt.float32),
        lambda g: g.bernoulli(xt.linspace(0, 1, 9, dtype=xt.float32), (5, 9)),
    ],
)
def test_slabs_do_not_change_what_a_seed_gives(draw, request):
    whole = read(draw(Generator(3)))
    request.getfixturevalue("tiny_slabs")
    assert np.array_equal(read(draw(Generator(3))), whole)


@pytest.mark.parametrize("mode", MODES)
def test_margins_of_any_width(mode):
    for length, before, after in itertools.product([1, 2, 3, 4], [0, 1, 3, 14], [0, 2, 4, 17]):
        values, widths = np.arange(2 * length).reshape(length, 2), [(before, after), (after, 1)]
        assert np.array_equal(
            read(xt.pad(make(values), widths, mode)), np.pad(values, widths, mode)
        )
    x = make(RANDOM(0).random((3, 2)))
    autograd.check_grads(lambda x: xt.pad(x, [(1, 9), (4, 1)], mode) ** 2, (x,))
