"""`checkpoint` gives the same gradients from less memory."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import make, sample
from transform_checks import assert_close

import xtensor as xt
from xtensor import nn
from xtensor.autograd import checkpoint, grad, hessian, jvp, no_grad, variable, vjp, vmap
from xtensor.nn import functional as F


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mix = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        widen, narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), widen, nn.GELU(), narrow, nn.Dropout(0.1))

    def forward(self, x):
        x = x + F.scaled_dot_product_attention(*xt.split(self.mix(x), 3, axis=-1), is_causal=True)
        return x + self.feed(x)


def step(wrap, width=8, tokens=(2, 6), before_backward=lambda model: None):
    """The gradients of a transformer of 12 blocks, and the bytes that its forward pass keeps."""
    xt.random.seed(0)
    model = nn.Sequential(*[Block(width) for _ in range(12)])
    x = xt.random.normal(size=(*tokens, width), dtype="float32")
    gc.collect()
    before = xt.memory_stats().allocated
    for block in model:
        x = wrap(block)(x)
    loss = xt.mean(x * x)
    loss.item()
    kept = xt.memory_stats().allocated - before
    before_backward(model)
    loss.backward()
    return [p.grad for p in model.parameters()], kept


def test_a_transformer_has_the_same_gradients():
    assert_close(step(checkpoint)[0], step(lambda f: f)[0], tolerance=0)


@pytest.mark.usefixtures("on_the_cpu")
def test_only_the_input_of_each_block_is_kept():
    plain, small = (step(wrap, 64, (4, 64))[1] for wrap in (lambda f: f, checkpoint))
    one = 4 * 64 * 64 * 4
    # A block saves 16 such arrays, of which 7 are not counted where NumPy's BLAS makes them.
    assert small < 13 * one and plain > 12 * 9 * one


def test_later_changes_to_weights_and_modes_make_no_difference():
    def change(model):
        model.eval()
        for p in model.parameters():
            p.detach()[...] = 0

    assert_close(step(checkpoint, before_backward=change)[0], step(checkpoint)[0], tolerance=0)


def test_the_function_runs_once_and_so_do_its_side_effects():
    def gradients(wrap):
        norm, calls, rng = nn.BatchNorm1d(3, dtype="float64"), [], np.random.default_rng(0)

        def function(x):
            calls.append(1)
            return xt.sin(norm(xt.exp(x)) * xt.asarray(rng.normal(size=3)))

        x = variable(sample((5, 3), float, "tame"))
        xt.sum(wrap(function)(x)).backward()
        assert len(calls) == norm.num_batches_tracked == 1
        return x.grad, norm.weight.grad, norm.running_mean

    assert_close(gradients(checkpoint), gradients(lambda f: f), tolerance=0)


@pytest.mark.usefixtures("on_the_cpu")
def test_memory_that_numpy_writes_to_is_kept():
    def function(x):
        scale = xt.ones(2) * 2
        first = xt.sin(x * scale)
        np.asarray(scale)[0] = 5
        return xt.sum(first + xt.sin(x * scale))

    assert_close(grad(checkpoint(function))([1.0, 2.0]), grad(function)([1.0, 2.0]), tolerance=0)


def test_nested_retained_and_higher_derivatives():
    def chain(wrap):
        inner = wrap(lambda x: xt.sin(xt.exp(x) * x[::-1]))
        return wrap(lambda x: xt.sum(inner(xt.cos(inner(x))) ** 2))

    def results(f):
        x = variable([0.3, 0.7])
        y = f(x)
        y.backward(create_graph=True)
        first, x.grad = x.grad, None
        (xt.sum(first**2) + y).backward()
        point, batch = x.detach(), make([[0.1, 0.2], [0.3, 0.4]])
        return (
            first,
            x.grad,
            hessian(f)(point),
            vmap(grad(f))(batch),
            jvp(grad(f), (point,), (point,)),
        )

    assert_close(results(chain(checkpoint)), results(chain(lambda f: f)))


@pytest.mark.usefixtures("on_the_cpu")
def test_examples_of_vmap_are_let_go_of_too():
    def kept(wrap):
        found = []

        def loss(x):
            before = xt.memory_stats().allocated
            y = wrap(lambda x: xt.sum(xt.sin(xt.sin(xt.sin(xt.sin(x))))))(x)
            xt.autograd._batch_rules.holds_anywhere(y > 0)  # so that `fuse` has nothing left to do
            found.append(xt.memory_stats().allocated - before)
            return y

        vmap(grad(loss))(xt.ones((16, 4096)))
        return found[0]

    assert kept(checkpoint) < 16 * 4096 * 8 < kept(lambda f: f)


def test_errors_and_no_grad():
    with pytest.raises(ZeroDivisionError):
        checkpoint(lambda x: xt.exp(x) * (1 / 0))(variable(1.0))
    with no_grad():
        assert not checkpoint(xt.exp)(variable(1.0)).requires_grad
    y = checkpoint(lambda x: xt.sin(xt.exp(x)))(variable(1.0))
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


@pytest.mark.usefixtures("on_the_cpu")
def test_threads_share_one_recomputation():
    def function(x):
        for _ in range(30):
            x = xt.sin(x)
        return x

    x = xt.ones(50_000)
    with ThreadPoolExecutor(2) as pool:
        for _ in range(10):
            first, second = pool.map(vjp(checkpoint(function), x)[1], [x, x])
            assert_close(first, second, tolerance=0)
