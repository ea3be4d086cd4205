"""Whole layers of `nn`, forward and backward, with gradients for the input and every weight."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.libraries import Library
from benchmarks.row import Input
from benchmarks.weights import load_random_weights


@dataclass(frozen=True)
class Layer:
    """The class `kind` of `nn`, built from `sizes` and `options`, on an input of this shape."""

    name: str
    kind: str
    sizes: tuple[int, ...]
    shape: tuple[int, ...]
    options: dict[str, Any] = field(default_factory=dict)

    def start(self, library: Library) -> "_Passes":
        return _Passes(self, library)


class _Passes:
    def __init__(self, row: Layer, library: Library) -> None:
        nn, _ = library.start_training()
        self.library = library
        self.x = library.array(Input(row.shape, "float32").generate(0))
        self.x.requires_grad = True
        self.layer = getattr(nn, row.kind)(*row.sizes, **row.options).to(device=self.x.device)
        load_random_weights(self.layer, library)
        self.gradient = library.array(Input(tuple(self._output().shape), "float32").generate(1))

    def _output(self) -> Any:
        result = self.layer(self.x)
        return result[0] if isinstance(result, tuple) else result

    def step(self) -> Any:
        self.x.grad = None
        self.layer.zero_grad()
        y = self._output()
        y.backward(self.gradient)
        return y

    def evidence(self) -> list[np.ndarray]:
        """The output and all gradients."""
        found = self.step().detach(), self.x.grad, *(p.grad for p in self.layer.parameters())
        return [self.library.to_numpy(x) for x in found]


def layers() -> Iterator[Layer]:
    for kind in "LSTM", "GRU":
        for batch in 1, 32:
            yield Layer(
                f"{kind} 128 to 256, 100 steps, batch {batch}", kind, (128, 256), (100, batch, 128)
            )
    yield Layer("LSTM 16 to 32, 200 steps, batch 1", "LSTM", (16, 32), (200, 1, 16))
    deep = {"num_layers": 2, "bidirectional": True, "batch_first": True}
    yield Layer(
        "LSTM 64 to 128, 2 layers, both ways, 50 steps, batch 32",
        "LSTM",
        (64, 128),
        (32, 50, 64),
        deep,
    )

    yield Layer(
        "Conv1d 64 to 128, 5 taps, 32x1000", "Conv1d", (64, 128, 5), (32, 64, 1000), {"padding": 2}
    )
    yield Layer(
        "Conv1d 1 to 32, 80 taps by 4, 16x16000",
        "Conv1d",
        (1, 32, 80),
        (16, 1, 16000),
        {"stride": 4},
    )
    doubling = {"stride": 2, "padding": 1}
    for before, after, side in (128, 64, 16), (32, 3, 32):
        name = f"ConvTranspose2d {before} to {after}, 4x4 by 2, 32x{side}x{side}"
        yield Layer(name, "ConvTranspose2d", (before, after, 4), (32, before, side, side), doubling)
    for channels, taps, stride, side in (96, 3, 1, 56), (144, 3, 2, 56), (384, 7, 1, 14):
        yield Layer(
            f"depthwise Conv2d {channels}, {taps}x{taps} by {stride}, 16x{side}x{side}",
            "Conv2d",
            (channels, channels, taps),
            (16, channels, side, side),
            {"stride": stride, "padding": taps // 2, "groups": channels},
        )

    plain = {"dropout": 0.0, "batch_first": True}  # two libraries would not drop the same elements
    yield Layer(
        "encoder layer 256, 8x128 tokens",
        "TransformerEncoderLayer",
        (256, 4, 1024),
        (8, 128, 256),
        plain,
    )
