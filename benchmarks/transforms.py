"""Jacobians, Hessians and per-sample gradients, written once for xtensor, `torch.func` and JAX."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.row import Input


@dataclass(frozen=True)
class Kit:
    """A library's arrays, its transforms, and its `nn.functional`."""

    xp: Any
    func: Any
    F: Any
    has_backward: bool = True


@dataclass(frozen=True)
class Transformed:
    """`build(kit)` gives a function of the inputs, which returns an array or a list of them."""

    name: str
    build: Callable[[Kit], Callable[..., Any]]
    inputs: tuple[Input, ...]

    def generate(self) -> list[np.ndarray]:
        """Matrices and filters are scaled as a layer's weights are."""
        arrays = [spec.generate(seed) for seed, spec in enumerate(self.inputs)]
        return [x / math.prod(x.shape[1:]) ** 0.5 if x.dtype.kind == "f" else x for x in arrays]


def jax_functional() -> SimpleNamespace:
    """The little of `nn.functional` that the rows use."""
    import jax

    def conv2d(x: Any, weight: Any, bias: Any, padding: int) -> Any:
        return jax.lax.conv(x, weight, (1, 1), [(padding, padding)] * 2) + bias[:, None, None]

    def max_pool2d(x: Any, side: int) -> Any:
        window = 1, 1, side, side
        return jax.lax.reduce_window(x, -np.inf, jax.lax.max, window, window, "VALID")

    def cross_entropy(logits: Any, labels: Any) -> Any:
        return -jax.numpy.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    return SimpleNamespace(
        linear=lambda x, weight, bias: x @ weight.T + bias,
        relu=jax.nn.relu,
        conv2d=conv2d,
        max_pool2d=max_pool2d,
        cross_entropy=cross_entropy,
    )


def _weights(dtype: str, *widths: int) -> tuple[Input, ...]:
    return tuple(Input(shape, dtype) for m, n in pairwise(widths) for shape in ((n, m), (n,)))


def _mlp(kit: Kit, weights: Any, x: Any, activation: Any) -> Any:
    for weight, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = activation(kit.F.linear(x, weight, bias))
    return kit.F.linear(x, *weights[-2:])


def curve_fit(kit: Kit) -> Any:
    return kit.func.jacfwd(lambda p, t, y: p[0] * kit.xp.exp(-p[1] * t) + p[2] - y)


def boundary_problem(mode: str, kit: Kit) -> Any:
    def residuals(u: Any) -> Any:
        return u[2:] - 2 * u[1:-1] + u[:-2] + 1e-3 * kit.xp.exp(u[1:-1])

    return getattr(kit.func, mode)(residuals)


def network(mode: str, kit: Kit) -> Any:
    return getattr(kit.func, mode)(lambda x, *weights: _mlp(kit, weights, x, kit.xp.tanh))


def dynamics(kit: Kit) -> Any:
    """The Jacobian of a double pendulum's motion, at each of many states."""
    sin, cos = kit.xp.sin, kit.xp.cos

    def rates(s: Any) -> Any:
        gap, inertia = s[0] - s[1], 2 - cos(s[0] - s[1]) ** 2
        first, second = -(s[3] ** 2) * sin(gap) - 2 * sin(s[0]), s[2] ** 2 * sin(gap) - sin(s[1])
        pulls = (first - cos(gap) * second) / inertia, (2 * second - cos(gap) * first) / inertia
        return kit.xp.stack([s[2], s[3], *pulls])

    return kit.func.vmap(kit.func.jacrev(rates))


def rosenbrock(kit: Kit) -> Any:
    return kit.func.hessian(lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def logistic(kit: Kit) -> Any:
    return kit.func.hessian(lambda w, data: kit.xp.log1p(kit.xp.exp(data @ w)).mean())


def springs(kit: Kit) -> Any:
    def energy(points: Any) -> Any:
        squares = ((points[:, None] - points) ** 2).sum(-1)
        return kit.xp.exp(-squares).sum()

    return kit.func.hessian(energy)


def hessian_product(kit: Kit) -> Any:
    def product(x: Any, *weights: Any) -> Any:
        slope = kit.func.grad(lambda w: (_mlp(kit, w, x, kit.xp.tanh) ** 2).mean())
        return kit.func.jvp(slope, (weights,), (weights,))[1]

    return product


def _per_sample(kit: Kit, model: Callable[[Any, Any], Any]) -> Any:
    def loss(weights: Any, x: Any, label: Any) -> Any:
        return kit.F.cross_entropy(model(weights, x[None]), label[None])

    mapped = kit.func.vmap(kit.func.grad(loss), (None, 0, 0))
    return lambda x, labels, *weights: mapped(weights, x, labels % 10)


def per_sample_mlp(kit: Kit) -> Any:
    return _per_sample(kit, lambda weights, x: _mlp(kit, weights, x, kit.F.relu))


def per_sample_cnn(kit: Kit) -> Any:
    def model(weights: Any, x: Any) -> Any:
        for k in 0, 2:
            x = kit.F.max_pool2d(kit.F.relu(kit.F.conv2d(x, *weights[k : k + 2], padding=1)), 2)
        return kit.F.linear(x.reshape(1, -1), *weights[4:])

    return _per_sample(kit, model)


def maml(kit: Kit) -> Any:
    def loss(weights: Any, x: Any, y: Any) -> Any:
        return ((_mlp(kit, weights, x, kit.F.relu) - y) ** 2).mean()

    def adapted(weights: Any, x: Any, y: Any) -> Any:
        slopes = kit.func.grad(loss)(weights, x[:10], y[:10])
        return loss([w - 0.01 * g for w, g in zip(weights, slopes, strict=True)], x[10:], y[10:])

    over_tasks = kit.func.vmap(adapted, (None, 0, 0))
    return lambda x, y, *weights: kit.func.grad(lambda w: over_tasks(w, x, y).mean())(weights)


def chain(kit: Kit) -> Any:
    """By `backward` where there is one, which in PyTorch is quicker than `torch.func.grad`."""

    def steps(x: Any) -> Any:
        for _ in range(50):
            x = kit.xp.sin(x) * 0.9 + kit.xp.cos(x)
        return x.sum()

    def by_backward(x: Any) -> Any:
        x = x.detach()
        x.requires_grad = True
        steps(x).backward()
        return x.grad

    return by_backward if kit.has_backward else kit.func.grad(steps)


def transforms() -> Iterator[Transformed]:
    f32, times = "float32", Input((1000,), kind="positive")
    fit = Input((3,), kind="positive"), times, times
    yield Transformed("jacfwd of a curve fit, 3 to 1000", curve_fit, fit)
    for mode in "jacfwd", "jacrev":
        yield Transformed(
            f"{mode} of a stencil, 300 to 298", partial(boundary_problem, mode), (Input((300,)),)
        )
    for mode, widths in ("jacfwd", (16, 256, 256, 256)), ("jacrev", (256, 256, 256, 16)):
        name = f"{mode} of an MLP {'-'.join(map(str, widths))}"
        yield Transformed(
            name, partial(network, mode), (Input(widths[:1], f32), *_weights(f32, *widths))
        )
    yield Transformed("vmap of jacrev, 1000 pendulums", dynamics, (Input((1000, 4)),))
    yield Transformed("hessian of Rosenbrock, 200", rosenbrock, (Input((200,)),))
    data = Input((50,)), Input((2000, 50))
    yield Transformed("hessian of a logistic loss, 2000x50", logistic, data)
    yield Transformed("hessian of a pair potential, 40x3", springs, (Input((40, 3)),))
    inputs = Input((128, 64), f32), *_weights(f32, 64, 256, 256, 1)
    yield Transformed("jvp of grad, MLP 64-256-256, batch 128", hessian_product, inputs)
    labels = Input((64,), kind="index")
    inputs = Input((64, 784), f32), labels, *_weights(f32, 784, 128, 64, 10)
    yield Transformed("per-sample gradients, MLP 784-128-64, 64", per_sample_mlp, inputs)
    filters = (Input(shape, f32) for shape in ((16, 1, 3, 3), (16,), (32, 16, 3, 3), (32,)))
    inputs = Input((64, 1, 28, 28), f32), labels, *filters, *_weights(f32, 32 * 7 * 7, 10)
    yield Transformed("per-sample gradients, CNN 16-32, 64", per_sample_cnn, inputs)
    tasks = Input((25, 20, 1), f32)
    yield Transformed(
        "MAML, MLP 1-40-40, 25 tasks", maml, (tasks, tasks, *_weights(f32, 1, 40, 40, 1))
    )
    yield Transformed("backward of 200 tiny ops", chain, (Input((8,)),))
