"""Each way in which a kernel can be planned, against NumPy. compute-sanitizer runs these too."""

import re

import numpy as np
import pytest
from arrays import BFLOAT16, LAYOUTS, assert_matches, make, read, sample

import xtensor as xt
from xtensor._cuda import backend, matmul, sorting, tensor


def whole(shape, dtype="float32", seed=0):
    """Small integers, so that sums are exact in any order, and ties are common."""
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


@pytest.fixture(params=["32-bit", "64-bit"])
def index_width(request, monkeypatch, fresh_plans):
    if request.param == "64-bit":
        monkeypatch.setattr(tensor, "LARGE", 0)
        monkeypatch.setattr(sorting, "WIDE_POSITIONS", 0)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex128"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_maps_with_packed_repeated_and_strided_operands(layout, dtype, index_width):
    for shape in (130, 128), (3, 5, 1103):
        a, row, column = (
            whole(shape, dtype),
            whole(shape[-1], dtype),
            whole((*shape[:-1], 1), dtype),
        )
        assert_matches(make(a, layout) * make(row) + make(column) + 1, a * row + column + 1)


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
@pytest.mark.parametrize("shape", [(128, 160), (131, 150), (3, 70, 97)], ids=str)
def test_maps_with_a_transposed_operand_go_by_tiles(shape, dtype, launched):
    a, b = whole(shape, dtype), whole(shape[::-1], dtype, 1)
    x, y = make(a), make(b).transpose()
    assert_matches(x - y, a - b.T)
    assert len(shape) > 2 or re.match(
        r"Map<Tabled<table::subtract_, .*>, \d+, \d, 1,", launched[-1]
    )


@pytest.mark.parametrize("start", range(5))
def test_a_map_writes_nothing_beside_its_output(start):
    expected = whole(20_011)
    x = make(expected)
    x[start:-2] *= 2
    expected[start:-2] *= 2
    assert_matches(x, expected)


@pytest.mark.parametrize("name", ["sum", "max", "argmin"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((200_003,), None),
        ((3, 50_000), 1),
        ((3, 50_001), 1),
        ((50_000, 3), 0),
        ((50_000, 3), 1),
        ((700, 70), 0),
        ((3000, 16), 0),
        ((300, 260), 1),
        ((9, 40, 64), 1),
        ((9, 40, 64), None),
        ((2,) * 15, 7),
    ],
    ids=str,
)
def test_reductions_along_and_across_in_teams_and_parts(shape, axis, name, index_width):
    values = whole(shape)
    for layout in "contiguous", "transposed", "padded":
        result = getattr(xt, name)(make(values, layout), axis=axis)
        assert_matches(result, getattr(np, name)(values, axis=axis))


@pytest.mark.usefixtures("fresh_plans")
def test_the_totals_of_a_large_card_fit_its_workspace(monkeypatch):
    monkeypatch.setattr(backend.backends[0].gpu, "resident_blocks", 528)
    values = whole((9000, 128), "int8")
    exact = values.astype(np.longdouble).var(0).astype(float)
    np.testing.assert_allclose(read(xt.var(make(values), axis=0)), exact, rtol=1e-15)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((40_001,), 0), ((5000, 8), 0), ((5, 4000), 1)], ids=str
)
@pytest.mark.parametrize(("mean", "first"), [(0, 0), (1e6, 1e6), (0.1, 1e7)])
def test_the_variance_takes_one_pass_and_loses_nothing(shape, axis, mean, first, dtype, launched):
    values = (mean + np.random.default_rng(0).standard_normal(shape)).astype(dtype)
    np.moveaxis(values, axis, 0)[0] = first
    x, exact = make(values), values.astype(np.longdouble)
    launched.clear()
    found = xt.var(x, axis=axis, correction=1)
    assert len(launched) == 1
    expected = np.var(exact, axis=axis, ddof=1).astype(dtype)
    np.testing.assert_allclose(read(found), expected, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((100_003,), 0),
        ((3, 9001), 1),
        ((9001, 3), 0),
        ((40, 2100), 0),
        ((2100, 5), 1),
        ((40, 70), 1),
    ],
    ids=str,
)
def test_scans_in_segments_and_side_by_side(shape, axis, index_width):
    values = whole(shape)
    assert_matches(xt.cumulative_sum(make(values), axis=axis), np.cumsum(values, axis))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
@pytest.mark.parametrize("size", [1, 2048, 2049, 70_001])
def test_compaction(size, dtype):
    values, mask = whole(size, dtype), whole(size, seed=1) >= -2
    assert_matches(make(values)[make(mask)], values[mask])
    assert_matches(xt.nonzero(make(mask)), np.nonzero(mask))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((1,), 0), ((700, 5), 1), ((3, 2048), 1), ((2049,), 0), ((3001, 2), 0), ((20_011,), 0)],
    ids=str,
)
def test_sorts_by_network_and_by_digits(shape, axis, dtype, index_width):
    values = sample(shape, dtype, "wild")
    order = np.argsort(values, axis, stable=True)
    assert_matches(xt.argsort(make(values), axis=axis), order)
    found = read(xt.sort(make(values, "reversed"), axis=axis))
    assert found.tobytes() == np.take_along_axis(values, order, axis).tobytes()


def test_a_sort_with_full_tiles():
    values = np.random.default_rng(0).integers(2**16, size=2048 * 1024, dtype=np.uint16)
    values = values[: 4 * 2048 * xt.cuda.properties().multiprocessors + 77]
    assert_matches(xt.argsort(make(values), descending=True), np.argsort(~values, stable=True))


@pytest.mark.parametrize("size", [5, 5000])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_nan_with_its_sign_bit_set_sorts_last(dtype, size):
    values = whole(size, dtype)
    values[[0, 3]] = -np.nan, np.nan
    x = make(values)
    assert_matches(xt.sort(x), np.sort(values))
    assert_matches(xt.unique_values(x), np.unique(values, equal_nan=False))
    assert_matches(xt.isin(x[1:3], x), np.ones(2, bool))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float64"])
@pytest.mark.parametrize(
    ("shape", "k"),
    [
        ((70_001,), 300),
        ((3, 9000), 5),
        ((40, 50), 50),
        ((3000,), 1500),
        ((9, 700), 32),
        ((9, 20), 20),
        ((3, 300), 1),
    ],
)
def test_top_k_in_one_or_more_rounds(shape, k, dtype):
    values = sample(shape, dtype, "wild")
    for mode, sign in ("largest", -1), ("smallest", 1):
        expected = np.argsort(sign * values.astype(float), stable=True)[..., :k]
        assert_matches(xt.top_k(make(values), k, mode=mode).indices, expected)


@pytest.mark.parametrize(
    "positions", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "uint64"]
)
@pytest.mark.parametrize("width", [1, 6, 16])
def test_positions_of_any_width_are_read_as_they_are(positions, width, launched):
    table = sample((200, width), "float16")
    chosen = np.array([0, 127, 5, -3 if np.dtype(positions).kind == "i" else 199], positions)
    x, key = make(table), make(chosen)
    launched.clear()
    found = x[key]
    assert not any("Map<" in kernel for kernel in launched)
    assert_matches(found, table[chosen])


@pytest.mark.parametrize("dtype", ["uint8", "complex128"])
def test_the_last_of_many_writes_to_one_place_wins(dtype, index_width):
    rows, columns = whole((200, 1), int), whole((200, 30), int, seed=1)
    values, expected = sample((3, 200, 30), dtype), np.zeros((3, 10, 10), dtype)
    x = make(expected)
    x[:, make(rows), make(columns)] = make(values)
    for i, j in np.ndindex(columns.shape):
        expected[:, rows[i, 0], columns[i, j]] = values[:, i, j]
    assert_matches(x, expected)
    assert_matches(x[:, make(rows), make(columns)], expected[:, rows, columns])


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint64", "float16", BFLOAT16, "float32", "complex64"]
)
@pytest.mark.parametrize(
    "shapes",
    [((17, 33), (33, 18)), ((2, 3, 4, 5), (5, 6)), ((3, 1, 4, 5), (2, 5, 1)), ((5,), (3, 5, 4))],
    ids=str,
)
def test_matmul_takes_any_layout(shapes, dtype):
    a, b = (whole(shape, int, seed).astype(dtype) for seed, shape in enumerate(shapes))
    expected = a @ b if a.dtype.kind in "biu" else (a.astype("c16") @ b.astype("c16"))
    expected = (expected if a.dtype.kind == "c" else expected.real).astype(dtype)
    for left in LAYOUTS:
        for right in "contiguous", "transposed", "reversed":
            np.testing.assert_array_equal(read(make(a, left) @ make(b, right)), expected)


def test_large_stacks_with_uneven_spacing_are_not_copied(monkeypatch, launched):
    monkeypatch.setattr(matmul, "BYTES_OF_A_CALL", 100)
    values = whole((2, 5, 3, 4))
    x = xt.swapaxes(make(values), 1, 2)
    launched.clear()
    found = x @ x.mT
    assert [call[:2] for call in launched] == [("gemm", (3, 5, 5, 4))] * 2
    assert_matches(found + 0, values.swapaxes(1, 2) @ values.swapaxes(1, 2).mT + 0)


@pytest.mark.real_gpu
def test_a_large_operand_is_cast_a_block_at_a_time():
    a, b = xt.ones((2**14, 2**14), dtype=xt.int8), xt.ones(2**14, dtype=xt.float32)
    xt.cuda.empty_cache()
    before = xt.cuda.memory_stats().cached
    assert xt.all(a @ b == 2**14)
    assert xt.cuda.memory_stats().cached - before < a.nbytes


def test_sizes_past_cublas_limit_use_our_own_kernel(monkeypatch, launched):
    monkeypatch.setattr(matmul, "BLAS_LIMIT", 30)
    a, b = whole((5, 40)), whole((40, 3))
    assert_matches(make(a) @ make(b) + 0, a @ b + 0)
    assert "gemm" not in [call[0] for call in launched]


def test_a_stack_with_one_right_matrix_is_one_product_without_tf32(launched, monkeypatch):
    a, b = xt.ones((6, 4, 5), dtype=xt.float32), xt.ones((5, 3), dtype=xt.float32)
    launched.clear()
    a @ b
    monkeypatch.setenv("XTENSOR_CUDA_TF32", "1")
    a @ b
    assert [(call[1], call[-1]) for call in launched] == [
        ((1, 3, 24, 5), tf32) for tf32 in (False, True)
    ]


@pytest.mark.real_gpu
def test_float32_matmul_has_full_precision():
    a = sample((512, 512), "float32", "tame")
    np.testing.assert_allclose(read(make(a) @ make(a)), a.astype(float) @ a, rtol=0, atol=1e-3)


def test_subnormals_are_kept():
    tiny = np.float32(1e-42)
    assert (xt.asarray([tiny]) * 2).tolist() == [tiny * 2]
    x, values = xt.asarray([tiny, tiny]), xt.asarray(np.float32([tiny, tiny, 0]))
    assert xt.scatter_reduce(x, xt.asarray([0, 0, 1]), values, "sum").tolist() == [3 * tiny, tiny]
