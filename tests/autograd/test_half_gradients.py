"""Gradients and losses in half precision are those of float32, rounded, wherever they fit."""

import numpy as np
import pytest
from arrays import make, read

import xtensor as xt
from xtensor import special
from xtensor.autograd import grad, hessian, value_and_grad, variable
from xtensor.nn import functional as F

halves = pytest.mark.parametrize("dtype", [xt.float16, xt.bfloat16], ids=str)


def assert_rounded(found, wide, dtype, ulps=1):
    assert found.dtype == dtype
    limits = xt.finfo(dtype)
    found, wide = (read(x.astype(xt.float64)) for x in (found, wide))
    fits = abs(wide) <= float(limits.max)
    assert fits.any()
    spacing = float(limits.eps) * np.maximum(abs(wide[fits]), float(limits.smallest_normal))
    np.testing.assert_array_less(abs(found[fits] - wide[fits]), ulps * spacing)


@pytest.mark.parametrize(
    ("function", "dtype", "x", "expected"),
    [
        (lambda x: 1 / x * 0.001, "float16", 0.002, -250),
        (lambda x: xt.tanh(x) * 1000, "float16", 6, 0.024577),
        (lambda x: x / 1024 * 1024 * 1024 / 1024 * 1024 * 1024 / 1024 / 1024, "float16", 0.01, 1),
        (lambda x: 1 / x * 1e-30, "float32", 1e-25, -1e20),
        (lambda x: xt.reciprocal(x) * 1e-30, "float32", 1e-25, -1e20),
        (lambda x: x**-1 * 1e-30, "float32", 1e-25, -1e20),
        (lambda x: x ** xt.full((), -1, dtype=x.dtype) * 1e-30, "float32", 1e-25, -1e20),
        (lambda x: xt.rsqrt(x) * 1e-30, "float32", 1e-30, -0.5e15),
        (lambda x: xt.atan(x) * 1e30, "float32", 1e25, 1e-20),
        (lambda x: 1e30 / x, "float32", 1e30, -1e-30),
        (lambda x: 1 / x * 1e-300, "float64", 1e-200, -1e100),
    ],
)
def test_no_overflow_or_underflow_inside_a_rule(function, dtype, x, expected):
    found = grad(function)(xt.asarray(x, dtype=dtype))
    assert found.dtype == dtype and float(found) == pytest.approx(expected, rel=2e-3, abs=0)


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("loss", [F.mse_loss, lambda x, y: xt.mean((x - y) ** 2)])
def test_the_mean_of_tens_of_millions(loss):
    count = 40_000_000
    x = variable(xt.full(count, 100, dtype=xt.float16))
    loss(x, 0).backward()
    assert xt.min(x.grad) == xt.max(x.grad) == np.float16(200 / count) > 0


@halves
def test_many_uses_add_up(dtype):
    x = xt.ones(2, dtype=dtype)
    assert grad(lambda x: xt.stack([-x for _ in range(4096)])[:, 0].sum())(x).tolist() == [-4096, 0]
    assert grad(lambda x: xt.stack([x[0] for _ in range(4096)]).sum())(x).tolist() == [4096, 0]


def _written(x):
    y = xt.zeros_like(x)
    y[::2], y[[1, 3]] = x[1::2], x[:2]
    return y


UNARY = """sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh
acosh atanh reciprocal square"""
ACTIVATIONS = "relu leaky_relu elu gelu silu mish sigmoid logsigmoid hardswish tanhshrink"
FUNCTIONS = {
    **{name: getattr(xt, name) for name in UNARY.split()},
    **{name: getattr(special, name) for name in ("erf", "erfc", "expit", "ndtr", "gammaln")},
    **{name: getattr(F, name) for name in ACTIVATIONS.split()},
    **{
        name: lambda x, name=name: getattr(xt, name)(x[:100], x[100:])
        for name in ("multiply", "divide", "pow", "atan2", "hypot", "logaddexp", "maximum")
    },
    "prod": lambda x: xt.prod(x.reshape(-1, 4), axis=1),
    "glu": F.glu,
    "written": _written,
}


@halves
@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_agree_with_float32(name, dtype):
    rng = np.random.default_rng(0)
    x = make(rng.choice([-1, 1, 1], 200) * 2 ** rng.uniform(-12, 12, 200)).astype(dtype)
    y = FUNCTIONS[name](x)
    assert_rounded(y, FUNCTIONS[name](x.astype(xt.float32)), dtype)
    # Weights that float16 could not hold, as after a mean or with a scaled loss.
    weights = make(2 ** rng.uniform(-30, 20, y.shape)).astype(xt.float32)
    slopes = grad(lambda x: xt.sum(FUNCTIONS[name](x) * weights))
    assert_rounded(slopes(x), slopes(x.astype(xt.float32)), dtype)


def test_a_second_derivative():
    found = hessian(lambda x: xt.sum(1 / x[1:] * 2**-20))(make([1, 2**-8]).astype(xt.float16))
    assert (found.dtype, found.tolist()) == (xt.float16, [[0, 0], [0, 32]])


def test_a_tiny_gradient_passes_through_layers():
    rng = np.random.default_rng(0)
    x, w = (make(rng.normal(size=s)).astype(xt.float16) for s in ((2, 64, 8), (8, 8)))

    def loss(w):
        h = F.layer_norm(F.linear(x.astype(w.dtype), w * 2**10), (8,)) @ (w * 2**8)
        return xt.sum(F.scaled_dot_product_attention(h, h, h).astype(xt.float32)) * 2**-26

    # The gradient of each activation is too small for float16, but not that of the weight.
    w = w * 2**-10
    found, wide = (read(grad(loss)(v).astype(xt.float64)) for v in (w, w.astype(xt.float32)))
    assert np.linalg.norm(found - wide) < 0.005 * np.linalg.norm(wide)


SIGNS, CLASSES = [1, -1] * 32, [0, 1, 2, 3] * 16
LOSSES = {
    "l1": F.l1_loss,
    "mse": lambda x, y: F.mse_loss(x / 256, y / 256),
    "smooth_l1": F.smooth_l1_loss,
    "huber": lambda x, y: F.huber_loss(x, y, delta=4),
    "nll": lambda x, y: F.nll_loss(x, CLASSES, [4, 1, 1, 1]),
    "cross_entropy": lambda x, y: F.cross_entropy(x, CLASSES, [4, 1, 1, 1], label_smoothing=0.1),
    "soft cross_entropy": lambda x, y: F.cross_entropy(x, xt.full_like(x, 0.25)),
    "binary": lambda x, y: F.binary_cross_entropy(xt.clip(x, 0.25, 0.5), 1, abs(y)),
    "logits": lambda x, y: F.binary_cross_entropy_with_logits(x, 1, pos_weight=8),
    "kl_div": lambda x, y: F.kl_div(x, xt.full_like(x, 4), reduction="batchmean"),
    "hinge": lambda x, y: F.hinge_embedding_loss(x[:, 0], SIGNS, 20000),
    "ranking": lambda x, y: F.margin_ranking_loss(x[:, 0], y[:, 0], SIGNS),
    "triplet": lambda x, y: F.triplet_margin_loss(x, y, -y),
}


@halves
@pytest.mark.parametrize("name", LOSSES)
def test_losses_whose_terms_overflow(name, dtype):
    x, y = np.random.default_rng(0).uniform(-900, 900, (2, 64, 4))
    x[0], y[0] = [-60000, 60000, 0, 0], [60000, -60000, 0, 0]
    if name == "mse":
        x[0], y[0] = x[0] / 1.5, y[0] / 1.5
    x, y = make(x).astype(dtype), make(y).astype(dtype)
    found = value_and_grad(LOSSES[name])(x, y)
    wide = value_and_grad(LOSSES[name])(x.astype(xt.float32), y.astype(xt.float32))
    # A GPU rounds each row's bfloat16 loss and its gradient.
    ulps = 2 if x.device != "cpu" and dtype == xt.bfloat16 else 1
    for half, single in zip(found, wide, strict=True):
        assert_rounded(half, single, dtype, ulps)
