"""Real NVRTC compiles every family of kernels in every dtype, with no GPU.

Each source asserts that its argument struct has the layout that Python packs.
"""

import ctypes
import itertools
import math
import random
import re
from collections import defaultdict
from unittest import mock

import pytest
from arrays import BFLOAT16, DTYPES
from fused_cases import SMALL, Call
from step_cases import CASES as STEPS
from step_cases import after

import xtensor as xt
from xtensor import _native
from xtensor._cuda import driver, gpu, matmul, sorting, tensor
from xtensor._cuda.plan import Plan
from xtensor.nn import functional as F

OPS = [op for op in vars(_native.ops).values() if type(op) is _native.Primitive]
LONG = 2**20
FAMILY = r"using Kernel = (Sets<\w+|Reduce<\w+|Map<Values|\w+(<Step::\w+)?)"


def ops(x):
    """The general kernel of every op, where the dtype is the one that the op computes in."""
    for op in OPS:
        if x.dtype.name in op.dtypes:
            assert op(*[x[:3]] * len(op.operands)).shape == (3,)


def accesses(x):
    rows = xt.reshape(x, (-1, 64))
    xt.maximum(rows, rows[:, :1]), xt.maximum(rows, rows[:, ::-1]), xt.maximum(x, True)
    rows.T.copy(), xt.ascontiguousarray(rows.T)
    for dtype in DTYPES:
        if x.dtype.kind != "c" or dtype.kind in "bc":
            xt.astype(x, dtype)


def reductions(x):
    for function in xt.sum, xt.prod, xt.max, xt.min, xt.any, xt.all, xt.argmax, xt.argmin, xt.var:
        function(x)
    xt.mean(x), xt.std(x), xt.linalg.vector_norm(x)
    _native.reductions.mean_square(abs(x))
    _native.reductions.number_max(abs(x) / 2)
    xt.sum(xt.reshape(x, (-1, 64)), axis=0)


def scans(x):
    for function in xt.cumulative_sum, xt.cumulative_prod, xt.cumulative_max, xt.cumulative_min:
        for length in LONG, 64, 4:
            function(xt.reshape(x, (-1, length)), axis=1)
    x[x == x], xt.nonzero(x)


def indexing(x):
    positions = xt.zeros(5, dtype=xt.int64)
    x[positions] = x[positions]
    for op in "sum", "prod", "max", "min":
        xt.scatter_reduce(x, positions, x[:5], op)


def ordering(x):
    if x.dtype.kind != "c":
        xt.top_k(x, 3), xt.top_k(x[:9], 3, mode="smallest"), xt.searchsorted(x, x[:3])
        for line in x, x[:9]:
            xt.sort(line), xt.argsort(line, descending=True)


def products(x):
    with mock.patch.object(matmul, "BLAS_LIMIT", 0):
        xt.reshape(x[:9], (3, 3)) @ x[:3]


USES = [ops, accesses, reductions, scans, indexing, ordering, products]


@pytest.fixture
def sources(monkeypatch, fresh_plans, eager):
    """Collects the sources that calls ask for. Nothing is launched, and every count reads as 1."""
    found = set()
    monkeypatch.setattr(gpu.Gpu, "kernel", lambda _, source, name: found.add(source))
    monkeypatch.setattr(driver, "launcher", lambda *kernel: lambda *arguments: None)
    monkeypatch.setattr(driver, "gemm", lambda *product: lambda *arguments: None)
    monkeypatch.setattr(
        driver, "download", lambda index, host, _, nbytes: ctypes.memset(host, 0, nbytes)
    )
    monkeypatch.setattr(driver, "collect_mail", lambda index, count: [int(count == 1)] * count)
    return found


@pytest.fixture
def compile_all(sources, real_driver, request):
    """Under `--share`, it takes one kernel of each family, in this dtype if there is a choice."""

    def compile_them(dtype):
        families = defaultdict(list)
        for source in sorted(sources):
            families[re.search(FAMILY, source)[1]].append(source)
        assert families
        for kernels in families.values():
            if request.config.getoption("--share") > 1:
                own = [k for k in kernels if re.search(f"(<|, ){tensor.c_type(dtype)}[,>]", k)]
                kernels = [random.Random(dtype.name).choice(own or kernels)]
            for source, capability in itertools.product(kernels, [(8, 0), (9, 0)]):
                cubin = real_driver.compile_kernel(source, gpu.headers(), capability)
                assert cubin.startswith(b"\x7fELF") and b".text.xtensor_" in cubin

    return compile_them


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_family_in_every_dtype(dtype, compile_all):
    for use in USES:
        use(xt.ones(LONG, dtype=dtype))
    compile_all(dtype)


def test_64_bit_indices_and_many_dimensions(compile_all, monkeypatch):
    monkeypatch.setattr(tensor, "LARGE", 0)
    monkeypatch.setattr(sorting, "WIDE_POSITIONS", 0)
    x = xt.empty(LONG, dtype=xt.float32)
    for family in reductions, scans, indexing, ordering, products:
        family(x)
    cube = xt.reshape(x, (2,) * int(math.log2(LONG)))
    cube + cube.T
    compile_all(x.dtype)


@pytest.mark.parametrize("name", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"])
def test_float8(name, compile_all):
    x = xt.zeros(LONG, dtype=f"float8_{name}")
    xt.where(x, x, 1), x[:3].copy(), xt.any(x)
    for dtype in DTYPES:
        xt.astype(xt.astype(x, dtype).real, x.dtype)
    compile_all(x.dtype)


def test_random_bits(compile_all):
    _native.random_bits(blocks=LONG, key=1, stream=2, first=3)
    compile_all(xt.uint32)


@pytest.mark.parametrize("dtype", ["float16", BFLOAT16, "float32", "float64"], ids=str)
def test_the_kernels_of_nn(dtype, compile_all):
    for case in SMALL:
        Call(case, dtype).results()
    for case in STEPS:
        after(case, 9, dtype, 0.1)
    x = xt.autograd.variable(xt.ones((4, 2, LONG), dtype=dtype))
    heads = x.reshape(2, -1, 64)[:, :4096]
    attended = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    for y in F.softmax(x[..., 1:], -1), F.batch_norm(x, None, None, training=True), attended[:, 1:]:
        y.backward(y.detach())
    compile_all(x.dtype)


@pytest.mark.parametrize("dtype", ["bool", "uint16", "bfloat16", "float64", "complex64"])
def test_groups(dtype, sources, compile_all, everything_compiled, request):
    """A chain of the op table's rows, which `--share` thins out, and reductions that close one."""
    x = xt.ones((1024, 1023), dtype=dtype)
    rows = [op for op in OPS if dtype in op.dtypes and op.name != "pow"]
    sources.clear()
    with everything_compiled():
        y = x[:, :-1] * x[:, 1:]
        for op in rows[:: request.config.getoption("--share")]:
            y = xt.astype(op(*[y, x[:, 1:], True][: len(op.operands)]), dtype)
    with everything_compiled():
        y = x + x[0]
        y = y, xt.sum(y)
    with everything_compiled():
        y = xt.var(abs(x * 0.5), axis=1)
    found = {re.search(FAMILY, source)[1] for source in sources}
    assert found == {"Map<Values", "Reduce<Fed", "Reduce<Pivoted"}
    compile_all(x.dtype)


def test_a_group_of_float8(compile_all, everything_compiled):
    x = xt.ones(LONG)
    with everything_compiled():
        y = xt.where(x > 0, xt.astype(x, "float8_e5m2"), 1)
    compile_all(y.dtype)


@pytest.mark.parametrize("bits", [32, 64])
def test_no_multiply_is_fused_with_the_add_of_another_op(
    bits, sources, real_driver, everything_compiled, monkeypatch
):
    x = xt.ones(LONG, dtype=f"float{bits}")
    with everything_compiled():
        x += x * x
    (source,) = [source for source in sources if "struct Values" in source]
    for name in "nvrtcGetCUBIN", "nvrtcGetCUBINSize":
        stand_in = getattr(real_driver.nvrtc, name.replace("CUBIN", "PTX"))
        monkeypatch.setattr(real_driver.nvrtc, name, stand_in)
    ptx = real_driver.compile_kernel(source, gpu.headers(), (9, 0)).decode()
    # With a rounding mode, an instruction may not be fused by the assembler either.
    found = set(re.findall(r"\b(?:add|mul|fma|mad)\.[\w.]*f\d+", ptx))
    assert found == {f"add.rn.f{bits}", f"mul.rn.f{bits}"}


def test_a_wrong_layout_does_not_compile(compile_all):
    members = {"data": (0, 0, 0), "length": 1, "count": 1, "step": 1, "right": 1}
    Plan(gpu.Gpu(0)).launch("order", "Search<int>", 1, **members)
    with pytest.raises(RuntimeError, match="static assertion failed"):
        compile_all(xt.int32)
