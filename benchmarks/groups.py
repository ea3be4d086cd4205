"""What is measured. A group is a function that yields rows, listed in `GROUPS`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import passes
from benchmarks import programs as code
from benchmarks.compiled import PROGRAMS
from benchmarks.compiled.program import Program
from benchmarks.everyday import everyday
from benchmarks.layers import layers
from benchmarks.passes import Pass, Step
from benchmarks.pyhpc import OceanProgram, pyhpc
from benchmarks.row import Input, Row
from benchmarks.script_runs import Script, scripts
from benchmarks.spectral import spectral
from benchmarks.training import Exercise, Training, cnn, mlp, transformer
from benchmarks.transforms import Transformed, transforms

FLOATS = ("float32", "float64")


def small() -> Iterator[Row]:
    v, m, mask = Input((32,)), Input((8, 8)), Input((32,), kind="mask")
    yield Row("a + b", "a + b", (v, v))
    yield Row("scalar * a", "2.5 * a", (v,))
    yield Row("a < b", "a < b", (v, v))
    yield Row("exp", "xp.exp(a)", (Input((8,)),))
    yield Row("sum", "xp.sum(a)", (Input((64,)),), "a.sum()", "a.sum()", accumulates=True)
    yield Row("max over an axis", "xp.max(a, axis=1)", (m,), "a.max(1)", "xp.amax(a, 1)")
    yield Row("where", "xp.where(a, b, c)", (mask, v, v))
    yield Row("slice", "a[2:18]", (v,))
    yield Row("reshape", "xp.reshape(a, (4, 16))", (m,), "a.reshape(4, 16)", "a.view(4, 16)")
    yield Row("a @ b", "a @ b", (m, m), accumulates=True)
    yield Row("concat", "xp.concat((a, b))", (v, v), torch="xp.cat((a, b))")
    yield Row("zeros", "xp.zeros(32)", (), torch="xp.zeros(32, dtype=xp.float64)")


def kernels() -> Iterator[Row]:
    for power in 16, 20, 24:
        for dtype in FLOATS:
            for family in _elementwise, _reductions, _rearrangements:
                for row in family(2**power, dtype):
                    yield replace(row, name=f"{row.name}, {dtype}, 2**{power}")


def _elementwise(size: int, dtype: str) -> Iterator[Row]:
    side = math.isqrt(size)
    v, m = Input((size,), dtype), Input((side, side), dtype)
    positive = Input((size,), dtype, "positive")
    yield Row("add", "a + b", (v, v))
    yield Row("multiply broadcast", "a * b", (m, Input((side,), dtype)))
    yield Row("add transposed", "a + b.T", (m, m))
    yield Row("less", "a < b", (v, v))
    yield Row("where", "xp.where(c, a, b)", (v, v, Input((size,), kind="mask")))
    for to in "float64" if dtype == "float32" else "float32", "int32":
        cast = f"xp.astype(a, xp.{to})"
        yield Row(f"cast to {to}", cast, (v,), f"a.astype(xp.{to})", f"a.to(xp.{to})")
    for name, x in ("exp", v), ("tanh", v), ("sin", v), ("log", positive):
        yield Row(name, f"xp.{name}(a)", (x,))
    yield Row("pow", "a ** b", (positive, v))


def _reductions(size: int, dtype: str) -> Iterator[Row]:
    side = math.isqrt(size)
    for label, shape, axis in [
        ("all", (size,), None),
        ("outer", (side, side), 0),
        ("inner", (side, side), 1),
        ("short", (size // 4, 4), 1),
    ]:
        dim = "" if axis is None else f"dim={axis}"
        for name, torch in {
            "sum": f"a.sum({dim})",
            "max": f"a.amax({dim})",
            "argmax": f"a.max({dim}).indices" if dim else "a.argmax()",
            "var": f"a.var(dim={axis}, correction=0)",
        }.items():
            yield Row(
                f"{name} {label}",
                f"xp.{name}(a, axis={axis})",
                (Input(shape, dtype),),
                numpy=f"a.{name}({axis})",
                torch=torch,
                accumulates=name in ("sum", "var"),
            )


def _rearrangements(size: int, dtype: str) -> Iterator[Row]:
    v, half = Input((size,), dtype), Input((size // 2,), dtype)
    index, mask = Input((size,), kind="index"), Input((size,), kind="mask")
    scan = "xp.cumulative_sum(a)"
    yield Row("cumulative_sum", scan, (v,), "a.cumsum()", "a.cumsum(0)", accumulates=True)
    yield Row("take", "xp.take(a, b)", (v, index), "a.take(b)", "a.index_select(0, b)", "a[b]")
    # The shape of the result depends on the data, which jit does not allow.
    yield Row("mask", "a[b]", (v, mask), "a.compress(b)", "a.masked_select(b)", jit=False)
    yield Row(
        "concat",
        "xp.concat((a, b))",
        (half, half),
        torch="xp.cat((a, b))",
    )
    # No library is asked for a stable sort, so each is free to use its fastest.
    yield Row(
        "sort",
        "xp.sort(a, stable=False)",
        (v,),
        torch="xp.sort(a, stable=False).values",
        cupy="xp.sort(a)",
    )
    yield Row(
        "argsort", "xp.argsort(a, stable=False)", (v,), cupy="a.argsort()", canonical=_ordered
    )
    yield Row(
        "top_k 10 of 1024",
        "xp.top_k(a, 10)",
        (Input((size // 1024, 1024), dtype),),
        numpy="_numpy_top_k(a, 10)",
        torch="xp.topk(a, 10)",
        jax="jax.lax.top_k(a, 10)",
        uses=(_numpy_top_k,),
        canonical=_selected,
    )


def _numpy_top_k(x: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    lines = np.arange(len(x))[:, None]
    indices = x.argpartition(-k)[:, -k:]
    values = x[lines, indices]
    order = values.argsort()[:, ::-1]
    return values[lines, order], indices[lines, order]


def _ordered(result: tuple[np.ndarray, ...], x: np.ndarray) -> tuple[np.ndarray, ...]:
    """Ties may come in any order; the sum shows a position that is given twice."""
    return x.take(result[0]), np.asarray(result[0].sum())


def _selected(result: tuple[np.ndarray, ...], x: np.ndarray) -> tuple[np.ndarray, ...]:
    values, indices = result
    return values, np.take_along_axis(x, indices, axis=-1)


def bandwidth() -> Iterator[Row]:
    """How near a map and a reduction come to a plain copy, far outside any cache."""
    size = 2**30
    v = (Input((size // 4,), "float32"),)
    yield Row("copy of 1 GiB", "a.copy()", v, torch="a.clone()", bytes_moved=2 * size)
    yield Row("map of 1 GiB", "2.5 * a", v, bytes_moved=2 * size)
    yield Row("sum of 1 GiB", "a.sum()", v, accumulates=True, bytes_moved=size)


def matmul() -> Iterator[Row]:
    cases = [
        *((f"square {n}", "a @ b", (n, n), (n, n)) for n in (256, 512, 1024, 2048)),
        ("a.T @ b 1024", "a.T @ b", (1024, 1024), (1024, 1024)),
        ("a @ b.T 1024", "a @ b.T", (1024, 1024), (1024, 1024)),
        ("tall 65536x64 @ 64x64", "a @ b", (65536, 64), (64, 64)),
        ("4096 batches of 8x8", "a @ b", (4096, 8, 8), (4096, 8, 8)),
        ("256 batches of 64x64", "a @ b", (256, 64, 64), (256, 64, 64)),
        ("matrix 2048 @ vector", "a @ b", (2048, 2048), (2048,)),
        ("8 rows @ matrix 2048", "a @ b", (8, 2048), (2048, 2048)),
    ]
    for dtype in FLOATS:
        for name, product, left, right in cases:
            inputs = Input(left, dtype), Input(right, dtype)
            yield Row(f"{name}, {dtype}", product, inputs, accumulates=True)


def _program(
    name: str,
    function: Callable[..., object],
    inputs: tuple[Input, ...],
    without: tuple[str, ...] = (),
) -> Row:
    call = f"{function.__name__}(xp, {', '.join('abc'[: len(inputs)])})"
    return Row(name, call, inputs, uses=(function,), jit=False, accumulates=True, without=without)


def programs() -> Iterator[Row]:
    for dtype in FLOATS:
        normal, positive = partial(Input, dtype=dtype), partial(Input, dtype=dtype, kind="positive")
        for name, function, inputs in [
            ("option pricing 2**20", code.option_prices, (positive((2**20,)),) * 3),
            ("stencil 1024x1024", code.stencil, (normal((1024, 1024)),)),
            ("distances 1000x500x16", code.distances, (normal((1000, 16)), normal((500, 16)))),
            ("softmax 2048x1000", code.softmax, (normal((2048, 1000)),)),
            ("n bodies 512", code.n_bodies, (normal((512, 3)), normal((512, 3)), positive((512,)))),
            ("500 tiny steps", code.pendulums, (normal((16,)), normal((16,)))),
        ]:
            yield _program(f"{name}, {dtype}", function, inputs)


def compiled() -> Iterator[Program]:
    yield from PROGRAMS


def libraries() -> Iterator[Row]:
    from benchmarks import workloads as calls  # no other group needs SciPy or scikit-learn

    square, table, target = Input((1000, 1000)), Input((20000, 50)), Input((20000,))
    for name, function, inputs in [
        ("special.logsumexp", calls.logsumexp, (square,)),
        ("stats.zscore", calls.zscore, (square,)),
        ("stats.ttest_ind", calls.t_test, (square, square)),
        ("stats.pearsonr", calls.pearsonr, (square, square)),
        ("integrate.cumulative_simpson", calls.simpson, (square,)),
        ("integrate.tanhsinh", calls.tanhsinh, (Input((1000,), kind="positive"),)),
        ("optimize find_root", calls.kepler, (Input((100000,)),)),
        ("abs of fft.rfft", calls.spectrum, (Input((1000, 1024)),)),
        ("signal.fftconvolve", calls.fftconvolve, (Input((500, 500)), Input((31, 31)))),
        ("Rotation.apply", calls.rotate, (Input((100000, 3)),) * 2),
        ("StandardScaler", calls.standard_scaler, (table,)),
        ("PCA", calls.pca, (table,)),
        ("Ridge", calls.ridge, (table, target)),
        ("LogisticRegression", calls.logistic_regression, (table, target)),
        ("LinearDiscriminantAnalysis", calls.discriminant, (table, target)),
        ("GaussianNB", calls.naive_bayes, (table, target)),
        ("rbf_kernel", calls.rbf_kernel, (Input((1000, 50)),) * 2),
        ("r2_score", calls.r2_score, (Input((200000, 5)),) * 2),
    ]:
        yield _program(
            f"{name} {'x'.join(map(str, inputs[0].shape))}", function, inputs, without=("jax",)
        )


def training() -> Iterator[Training]:
    sgd, adam = {"lr": 1e-3, "momentum": 0.9}, {"lr": 1e-4}
    yield Training("tiny MLP 16-32-32, batch 32, SGD", mlp, (16, 32, 32), (32, 16), "SGD", sgd)
    wide = (784, 1024, 1024)
    yield Training("wide MLP 784-1024-1024, batch 256, Adam", mlp, wide, (256, 784), "Adam", adam)
    images = (32, 3, 32, 32)
    yield Training("CNN 32-64-128, 32 images 32x32, SGD", cnn, (3, 32, 64, 128), images, "SGD", sgd)
    name = "transformer block 256, 8x256 tokens, AdamW"
    yield Training(name, transformer, (256, 4), (8, 256, 256), "AdamW", adam)


def nn() -> Iterator[Pass | Step]:
    heads, filters = (8, 12, 1024, 64), (64, 64, 3, 3)
    images, large, tokens = (128, 64, 56, 56), (128, 64, 112, 112), (8192, 768)
    yield Pass(
        "causal attention 8x12x1024x64, bfloat16", passes.attention, (heads,) * 3, "bfloat16"
    )
    for dtype in "float32", "bfloat16":
        name = f"3x3 convolution 128x64x56x56, {dtype}"
        yield Pass(name, passes.convolution, (images, filters), dtype)
    shapes = tokens, (3072, 768), (3072,)
    yield Pass("linear 8192x768 to 3072, bfloat16", passes.linear, shapes, "bfloat16")
    yield Pass("batch norm 128x64x112x112", passes.batch_norm, (large,))
    yield Pass("max pooling 128x64x112x112", passes.max_pooling, (large,))
    yield Pass("layer norm 65536x768", passes.layer_norm, ((65536, 768),))
    yield Pass("softmax 65536x1024", passes.softmax, ((65536, 1024),))
    yield Pass("cross-entropy 8192x50257", passes.cross_entropy, ((8192, 50257),), classes=50257)
    yield Pass("tanh GELU 8192x3072", passes.gelu, ((8192, 3072),))
    yield Step("AdamW step, 48 arrays of 768x3072 or 768", ((768, 3072), (768,)) * 24)


GROUPS: dict[
    str, Callable[[], Iterator[Row | Exercise | Program | OceanProgram | Script | Transformed]]
] = {
    group.__name__: group
    for group in (
        small,
        kernels,
        matmul,
        programs,
        compiled,
        pyhpc,
        libraries,
        scripts,
        everyday,
        spectral,
        training,
        layers,
        transforms,
        nn,
        bandwidth,
    )
}
# Whole programs, which have a version for each of the peers that compile.
PROGRAM_GROUPS = ("compiled", "pyhpc")
# In these groups xtensor runs under `fuse`, unless the command line says otherwise.
FUSED_GROUPS = (*PROGRAM_GROUPS, "libraries", "scripts")
DEFAULT_GROUPS = {
    "cpu": [group for group in GROUPS if group not in ("nn", "bandwidth")],
    "cuda": ["kernels", "matmul", "compiled", "training", "nn", "bandwidth"],
}


def takes_part(library: str, group: str, device: str) -> bool:
    """Numba runs only programs that have a version for it. On the CPU those leave PyTorch out."""
    if device == "cuda":
        return library != "jax" or group in PROGRAM_GROUPS
    if group in ("scripts", "everyday"):
        return library in ("xtensor", "numpy")
    if group == "transforms" or library == "fused":
        return group == "transforms" and library in ("xtensor", "torch", "fused", "jax")
    if library == "scipy":
        return group == "spectral"
    return library != ("torch" if group in PROGRAM_GROUPS else "numba")
