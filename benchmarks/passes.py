"""Single operations of `nn` at the sizes of real models, forward and backward."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.libraries import Library
from benchmarks.row import Input

_BLOCK = 2**20 + 7  # larger inputs repeat so many random numbers, at a period that fits no axis
_SAMPLED = 2**12


@dataclass(frozen=True)
class Pass:
    """`build(nn, device, dtype)` gives a function of the inputs, which are all tracked."""

    name: str
    build: Callable[[ModuleType, Any, Any], Callable[..., Any]]
    shapes: tuple[tuple[int, ...], ...]
    dtype: str = "float32"
    classes: int = 0  # if given, the function also takes a class for each row

    def start(self, library: Library) -> "_Passes":
        return _Passes(self, library)


@dataclass(frozen=True)
class Step:
    """One step of AdamW on parameters of these shapes."""

    name: str
    shapes: tuple[tuple[int, ...], ...]

    def start(self, library: Library) -> "_Steps":
        return _Steps(self, library)


def _random(library: Library, shape: tuple[int, ...], dtype: str, seed: int) -> Any:
    xp, size = library.xp, math.prod(shape)
    block = library.array(Input((min(size, _BLOCK),), "float32").generate(seed))
    values = xp.tile(block, (-(-size // _BLOCK),))[:size].reshape(shape)
    return xp.asarray(values, dtype=getattr(xp, dtype), copy=True)


def _sample(library: Library, x: Any) -> np.ndarray:
    """Some of the elements, in a dtype that sets the tolerance."""
    flat = x.detach().reshape(-1)
    some = flat[:: len(flat) // _SAMPLED + 1]
    found = library.to_numpy(library.xp.asarray(some, dtype=library.xp.float32))
    return found if x.dtype == library.xp.float32 else found.astype(np.float16)


class _Passes:
    def __init__(self, row: Pass, library: Library) -> None:
        nn, _ = library.start_training()
        self.library = library
        self.leaves = [_random(library, s, row.dtype, seed) for seed, s in enumerate(row.shapes)]
        for leaf in self.leaves:
            leaf.requires_grad = True
        labels = np.random.default_rng(0).integers(row.classes or 1, size=row.shapes[0][0])
        self.inputs = self.leaves + [library.array(labels)] * bool(row.classes)
        self.function = row.build(nn, self.leaves[0].device, self.leaves[0].dtype)
        self.gradient = _random(library, tuple(self.function(*self.inputs).shape), row.dtype, 9)

    def step(self) -> Any:
        for leaf in self.leaves:
            leaf.grad = None
        if hasattr(self.function, "zero_grad"):
            self.function.zero_grad()
        y = self.function(*self.inputs)
        y.backward(self.gradient)
        return y

    def evidence(self) -> list[np.ndarray]:
        return [_sample(self.library, x) for x in (self.step(), *(x.grad for x in self.leaves))]


class _Steps:
    def __init__(self, row: Step, library: Library) -> None:
        nn, optim = library.start_training()
        self.library = library
        self.parameters = [nn.Parameter(_random(library, s, "float32", 0)) for s in row.shapes]
        for parameter, shape in zip(self.parameters, row.shapes, strict=True):
            parameter.grad = _random(library, shape, "float32", 1)
        self.step = optim.AdamW(self.parameters, **library.optimizer_options).step

    def evidence(self) -> list[np.ndarray]:
        self.step()
        return [_sample(self.library, x) for x in self.parameters[:4]]


def attention(nn: ModuleType, device: Any, dtype: Any) -> Any:
    return lambda q, k, v: nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def convolution(nn: ModuleType, device: Any, dtype: Any) -> Any:
    return lambda x, weight: nn.functional.conv2d(x, weight, padding=1)


def linear(nn: ModuleType, device: Any, dtype: Any) -> Any:
    return nn.functional.linear


def batch_norm(nn: ModuleType, device: Any, dtype: Any) -> Any:
    return nn.BatchNorm2d(64, device=device, dtype=dtype)


def layer_norm(nn: ModuleType, device: Any, dtype: Any) -> Any:
    return nn.LayerNorm(768, device=device, dtype=dtype)


def max_pooling(nn: ModuleType, device: Any, dtype: Any) -> Any:
    return nn.MaxPool2d(3, 2, 1)


def softmax(nn: ModuleType, device: Any, dtype: Any) -> Any:
    return nn.Softmax(-1)


def cross_entropy(nn: ModuleType, device: Any, dtype: Any) -> Any:
    return nn.functional.cross_entropy


def gelu(nn: ModuleType, device: Any, dtype: Any) -> Any:
    return nn.GELU("tanh")
