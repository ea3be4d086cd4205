"""The groups of `fuse`, cold and compiled: their bits, their launches and their memory."""

import math
import re

import numpy as np
import pytest
from arrays import BFLOAT16, assert_matches, make, read, sample

import xtensor as xt
from xtensor import _native
from xtensor._cuda import backend, driver, gpu, groups, tensor

pytestmark = pytest.mark.usefixtures("eager")

ROWS, COLUMNS = 130, 144  # enough for wide accesses and for blocks that cooperate


@pytest.fixture
def compare(launched, everything_compiled, monkeypatch):
    """Runs a program eagerly, cold and compiled, each time on new arrays of these values.

    Its results and arguments must come out with the same bits. Gives the compiled run's kernels.
    """

    def run(block, program, values):
        backend.backends[0].plans.clear()
        arguments = [make(x) for x in values]
        launched.clear()
        with block:
            results = program(*arguments)
        kernels = launched.copy()
        return read((*(results if type(results) is tuple else [results]), *arguments)), kernels

    def check(program, *values, repeated=0):
        """`repeated` is how many ops the grouping computes again for another shift."""
        expected, eager = run(xt.fuse(enabled=False), program, values)
        with monkeypatch.context() as patch:
            patch.setattr(groups, "_MOST_WEIGHT", 0)
            found, cold = run(xt.fuse(), program, values)
        assert_matches(found, expected, "cold")
        assert len(cold) <= len(eager) + repeated and "Values" not in str(cold)
        found, compiled = run(everything_compiled(), program, values)
        assert_matches(found, expected, "compiled")
        return compiled

    return check


def matrices(count, dtype="float32", kind="tame", shape=(ROWS, COLUMNS)):
    return [sample(shape, dtype, kind, seed) for seed in range(count)]


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int64", "float16", BFLOAT16, "float32", "complex128"], ids=str
)
def test_a_chain_is_one_launch_with_wide_accesses(dtype, compare):
    scalar = 0.3 - 2j if dtype == "complex128" else True

    def chain(a, b):
        return xt.where(a == b, scalar, a * b + a) * b[0] + b[:, :1]

    (kernel,) = compare(chain, *matrices(2, dtype, "wild"))
    assert kernel.startswith(f"Map<Values, {16 // np.dtype(dtype).itemsize},")
    if dtype != "complex128":  # of which one item is a wide access
        assert re.findall(r"Access::(\w+)", kernel) == ["packed", "packed", "packed", "repeated"]


def test_casts_round_at_each_step(compare):
    def chain(a, b, n):
        rounded = xt.astype(xt.astype(xt.exp(a) * 0.1, xt.float16), BFLOAT16)
        b[...] = rounded * n + a
        return xt.astype(xt.astype(b * 3, xt.int8), xt.float64) / 7

    values = *matrices(1, "float64"), *matrices(1, "float16"), *matrices(1, "int16")
    assert len(compare(chain, *values)) == 1


def test_float8_is_chosen_and_cast(compare):
    def choose(a, b):
        x, y = (xt.astype(z * 3, "float8_e4m3fn") for z in (a, b))
        return xt.where(a < b, x, y).view(xt.uint8)

    assert len(compare(choose, *matrices(2))) == 1


def update(a, b):
    a *= b
    a += 1
    b -= a
    return ()


def swap(a, b):
    old = a.copy()
    a[...] = b + 1
    b[...] = old * 2
    return ()


def copy_and_update(a, b):
    b[...] = a
    a += 1
    return ()


def several_outputs(a, b):
    total = a + b
    return total, total > 0, xt.astype(total * a, xt.float64), total.copy()


def views(a, b):
    a[::2, 1:-2] = b[::-2, 3:] * b[1::2, :-3] - 1
    return ()


def transposed(a, b):
    total = a[:, :ROWS] + b[:, :ROWS].T
    return total, total * 2


@pytest.mark.parametrize(
    "program", [update, swap, copy_and_update, several_outputs, views, transposed]
)
def test_stores(program, compare):
    (kernel,) = compare(program, *matrices(2))
    assert bool(re.match(r"Map<Values, \d, \d, 1,", kernel)) == (program is transposed)


def test_a_stencil_in_place(compare):
    def relax(u):
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
        return ()

    assert len(compare(relax, *matrices(1))) == 2


def test_a_stencil_over_a_pending_value(compare):
    def difference(u):
        flux = u * u
        return flux[1:] - flux[:-1]

    assert len(compare(difference, *matrices(1), repeated=1)) == 1


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "axis"),
    [
        ("sum", "float64", (70_001,), None),
        ("sum", "float64", (521, 67), None),
        ("sum", "float64", (3, 9000), 1),
        ("sum", "float64", (3000, 8), 0),
        ("sum", "float64", (3000, 2, 3), 0),
        ("mean", "float64", (20, 30, 40), (0, 2)),
        ("var", "float64", (3, 9000), 1),
        ("std", "float64", (3000, 8), 0),
        ("prod", "complex128", (9, 2000), 0),
        ("sum", "float16", (130, 131), None),
        ("argmax", "int8", (130, 131), None),
        ("any", "bool", (20, 1024), 1),
    ],
    ids=str,
)
def test_a_closing_reduction_is_part_of_the_launch(name, dtype, shape, axis, compare):
    def reduced(a, row):
        return getattr(xt, name)(a * row + a, axis=axis)

    values = sample(shape, dtype, "tame"), sample(shape[-1:], dtype, "tame", 1)
    (kernel,) = compare(reduced, *values)
    assert "Fed<Values" in kernel


@pytest.mark.parametrize("width", ["32-bit", "64-bit"])
@pytest.mark.parametrize("shape", [(70_001,), (521, 67)], ids=str)
def test_the_order_of_sums_is_that_of_the_stored_input(shape, width, compare, monkeypatch):
    """The large terms cancel, and what is left of the small ones depends on the order."""
    if width == "64-bit":
        monkeypatch.setattr(tensor, "LARGE", 0)
    values = sample((math.prod(shape),), "float32", "tame")
    values[1::7][:4000], values[2::7][:4000] = 2.0**40, -(2.0**40)
    values = np.random.default_rng(0).permutation(values).reshape(shape)

    def totals(a, ones):
        return xt.sum(a * ones), xt.sum((a * ones)[1:]), xt.sum((a * ones).T)

    assert len(compare(totals, values, np.ones(shape[-1], "float32"))) == 3


def test_a_reduction_of_wider_items_and_of_none(compare):
    def counts(a, b):
        return xt.sum(a > b), xt.sum(xt.full(a.shape, 0.1) * 3)

    assert len(compare(counts, *matrices(2, "float64"))) == 2


@pytest.mark.parametrize("axis", [None, 0])
def test_a_reduction_stores_what_is_kept(axis, compare):
    def kept(a, b):
        product = a * b
        return product, xt.sum(product, axis=axis)

    assert len(compare(kept, *matrices(2))) == 1


def test_what_is_allocated(everything_compiled, monkeypatch, fresh_plans):
    a, sizes, allocate = make(*matrices(1)), [], driver.allocate
    xt.sum(a)  # makes the workspace
    monkeypatch.setattr(driver, "allocate", lambda i, n: sizes.append(n) or allocate(i, n))

    def allocated(block):
        sizes.clear()
        with block:
            total = xt.sum(((a * 2 + 1) * a - 3) * a)
        return sum(sizes) - total.nbytes

    assert allocated(everything_compiled()) == 0
    monkeypatch.setattr(groups, "_MOST_WEIGHT", 0)
    backend.backends[0].plans.clear()
    assert allocated(xt.fuse()) == a.nbytes


def test_many_scalars_fit_one_kernel(compare):
    def polynomial(x):
        total = x
        for k in range(100):
            total = total * x + 1 / (k + 1)
        return total

    assert len(compare(polynomial, sample((9000,), "float32", "tame") / 9)) == 1


def test_a_group_with_too_many_operands_stays_cold(compare):
    def total(x):
        return sum(x[k : k + 9000] for k in range(120))

    assert len(compare(total, sample((9120,), "float32", "tame"))) == 120


@pytest.mark.parametrize("in_one_block", [False, True])
def test_a_group_is_compiled_once_that_pays(in_one_block, launched):
    x = xt.ones(9000, dtype=xt.int16)

    @xt.fuse
    def step(y):
        for _ in range(12 + in_one_block):
            y = y ^ x
        _native.flush_all()
        return y

    with xt.fuse(enabled=in_one_block):
        for _ in range(60):
            launched.clear()
            y = step(x)
    assert len(launched) == (13 if in_one_block else 1)
    assert read(y).tolist() == [1 - in_one_block] * 9000


def test_sizes_and_scalars_need_no_other_kernel_and_repeats_no_plan(
    everything_compiled, fresh_plans, monkeypatch
):
    sources, kernel = [], gpu.Gpu.kernel
    arrays = [xt.ones(size) for size in (20_000, 20_000, 30_001)]
    monkeypatch.setattr(
        gpu.Gpu, "kernel", lambda *given: sources.append(given[1]) or kernel(*given)
    )
    for scale, x in enumerate(arrays):
        with everything_compiled():
            y = x * scale + 1
        assert_matches(y, np.full(x.shape, scale + 1, x.dtype))
    assert len(sources) == 2 and len(set(sources)) == 1


def test_the_report_counts_the_kernels(everything_compiled, fresh_plans, monkeypatch):
    x = xt.ones(9000)
    monkeypatch.setattr(backend.backends[0].gpu, "_kernels", {})
    xt.fuse.report(reset=True)
    with everything_compiled():
        x *= x + 1
    report = xt.fuse.report()
    assert (report.groups, report.compiled + report.loaded) == (1, 1)
    assert report.compile_seconds > 0


def test_a_result_that_does_not_fit_fails_when_it_is_computed():
    x, kept = xt.ones(9000), []
    with pytest.raises(MemoryError, match="bytes on device cuda:0"), xt.fuse():
        x += 1
        kept.append(xt.zeros(2 * xt.cuda.properties().memory, dtype=xt.uint8))
    kept.clear()
    assert read(x).tolist() == [2] * 9000


def raising_once(error, function, after=0):
    calls = []

    def call(*arguments):
        calls.append(arguments)
        if len(calls) == after + 1:
            raise error
        return function(*arguments)

    return call


def test_an_interrupted_compiler_leaves_the_work_queued(
    everything_compiled, fresh_plans, monkeypatch
):
    x = xt.ones(9000)
    monkeypatch.setattr(gpu.Gpu, "kernel", raising_once(KeyboardInterrupt, gpu.Gpu.kernel))
    with pytest.raises(KeyboardInterrupt), everything_compiled():
        x *= x + 2
    assert _native.is_pending(x) and read(x).tolist() == [3] * 9000


def test_a_group_that_does_not_compile_runs_cold(everything_compiled, fresh_plans, monkeypatch):
    x, kernels = xt.ones(9000), backend.backends[0]
    monkeypatch.setattr(kernels, "group", groups.Compiler(kernels.gpu).map)
    monkeypatch.setattr(gpu.Gpu, "kernel", raising_once(RuntimeError("no room"), gpu.Gpu.kernel))
    with pytest.warns(RuntimeWarning, match="op by op: no room"), everything_compiled():
        x *= x + 2
    assert read(x).tolist() == [3] * 9000


@pytest.mark.parametrize("launches", range(3))
def test_a_cold_update_is_applied_once_whichever_launch_fails(launches, fresh_plans, monkeypatch):
    a, b, launcher = xt.ones(9000), xt.ones(9000), driver.launcher
    attempt = raising_once(RuntimeError("no launch"), lambda f, *given: f(*given), launches)
    monkeypatch.setattr(groups, "_MOST_WEIGHT", 0)
    monkeypatch.setattr(driver, "launcher", lambda *k: lambda *x: attempt(launcher(*k), *x))
    with pytest.raises(RuntimeError, match="no launch"), xt.fuse():
        a += b * 2
        b += a
    assert (read(a).tolist(), read(b).tolist()) == ([3] * 9000, [4] * 9000)
