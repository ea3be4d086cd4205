"""Networks and their training step, written once for `xtensor.nn` and `torch.nn`."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from benchmarks.layers import Layer
from benchmarks.libraries import Library
from benchmarks.passes import Pass, Step
from benchmarks.row import Input
from benchmarks.weights import load_random_weights

CLASSES = 10
CHECKED_STEPS = 3


def mlp(nn: ModuleType, *widths: int) -> Any:
    hidden = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(widths[-1], CLASSES))


def cnn(nn: ModuleType, *channels: int) -> Any:
    layers = []
    for before, after in pairwise(channels):
        layers += nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()
        layers.append(nn.MaxPool2d(2))
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels[-1], CLASSES)
    return nn.Sequential(*layers, *head)


def transformer(nn: ModuleType, width: int, heads: int) -> Any:
    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.mix = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
            self.join = nn.Linear(width, width)
            widen, narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
            self.feed = nn.Sequential(nn.LayerNorm(width), widen, nn.GELU(), narrow)
            self.head = nn.Linear(width, CLASSES)

        def transform(self, x: Any) -> Any:
            mixed = self.mix(x).reshape(*x.shape[:2], 3, heads, -1)
            q, k, v = (_swap_middle(mixed[:, :, i]) for i in range(3))
            found = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.join(_swap_middle(found).reshape(x.shape))
            return x + self.feed(x)

        def forward(self, x: Any) -> Any:
            return self.head(self.transform(x)).reshape(-1, CLASSES)

    return Block()


def _swap_middle(x: Any) -> Any:
    return x.permute(0, 2, 1, 3) if hasattr(x, "permute") else x.transpose(0, 2, 1, 3)


@dataclass(frozen=True)
class Training:
    """One step of a classifier, on a batch of this shape."""

    name: str
    network: Callable[..., Any]
    sizes: tuple[int, ...]
    batch: tuple[int, ...]
    optimizer: str
    options: dict[str, float]

    def start(self, library: Library) -> "Trainer":
        return Trainer(self, library)


# A row that only libraries with autograd take. What it starts has a `step` and its `evidence`.
Exercise: TypeAlias = Training | Layer | Pass | Step


class Trainer:
    """Every library starts from the same weights and sees the same batch."""

    def __init__(self, row: Training, library: Library) -> None:
        nn, optim = library.start_training()
        self.library, self.loss = library, nn.functional.cross_entropy
        self.x = library.array(Input(row.batch, "float32").generate(0))
        self.model = row.network(nn, *row.sizes).to(device=self.x.device)
        load_random_weights(self.model, library)
        rng = np.random.default_rng(2)
        self.labels = library.array(rng.integers(CLASSES, size=len(self.model(self.x))))
        options = row.options | library.optimizer_options
        self.optimizer = getattr(optim, row.optimizer)(self.model.parameters(), **options)

    def step(self) -> Any:
        loss = self.loss(self.model(self.x), self.labels)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss

    def evidence(self) -> list[np.ndarray]:
        """The first gradients, and the losses of the first steps."""
        self.loss(self.model(self.x), self.labels).backward()
        gradients = [self.library.to_numpy(p.grad).ravel() for p in self.model.parameters()]
        self.optimizer.zero_grad()
        losses = [self.library.to_numpy(self.step().detach()) for _ in range(CHECKED_STEPS)]
        return [np.concatenate(gradients), np.stack(losses)]
