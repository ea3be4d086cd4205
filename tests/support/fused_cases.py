"""Calls of the kernels behind `nn`, and their comparison with the composite forms."""

import zlib
from unittest import mock

import numpy as np
import pytest

import xtensor as xt
from xtensor import _native
from xtensor.nn import functional as F
from xtensor.nn._fused import attention, cross_entropy, filtering, max_pooling, norms, pooling

_ACTIVATIONS = [
    "mish",
    "leaky_relu",
    "elu",
    "softplus",
    "hardtanh",
    "hardsigmoid",
    "hardswish",
    "softsign",
]
# What the first item of a case names. These take arguments that `functional` has already checked.
FUNCTIONS = {
    "linear": F.linear,
    "relu": F.relu,
    "gelu": lambda x, tanh: F.gelu(x, approximate="tanh" if tanh else "none"),
    "silu": F.silu,
    **{name: getattr(F, name) for name in _ACTIVATIONS},
    "prelu": F.prelu,
    "softmax": F.softmax,
    "log_softmax": F.log_softmax,
    "cross_entropy": cross_entropy.row_losses,
    "layer_norm": norms.layer_norm,
    "rms_norm": lambda x, n_axes, weight, eps: norms.layer_norm(
        x, n_axes, weight, None, eps, False
    ),
    "group_norm": norms.group_norm,
    "batch_norm": norms.batch_norm,
    "batch_norm_eval": norms.batch_norm_eval,
    "conv2d": filtering.convolve,
    "conv_transpose2d": filtering.convolve_transposed,
    "max_pool2d": max_pooling.maxima,
    "adaptive_max_pool2d": F.adaptive_max_pool2d,
    "avg_pool2d": pooling.averages,
    "adaptive_avg_pool2d": pooling.adaptive_averages,
    "attention": attention.attend,
}


def without_kernels():
    """A block or a decorator, within which every fused op takes its composite form."""
    return mock.patch.object(_native, "has_kernel", lambda op, operands: False)


class Of:
    """Stands for a random floating operand of this shape."""

    def __init__(self, *shape, tracked=True, positive=False):
        self.shape, self.tracked, self.positive = shape, tracked, positive

    def __repr__(self):
        return "x".join(map(str, self.shape))


def random_mask(*shape):
    return np.random.default_rng(1).random(shape) < 0.6


def class_targets(rows, classes):
    return np.where(np.arange(rows) % 5 == 3, -100, np.arange(rows) * 7 % classes)


def conv_case(n, channels, size, filters, kernel, stride=1, padding=0, dilation=1, groups=1):
    size, kernel, *options = (
        v if isinstance(v, tuple) else (v, v) for v in (size, kernel, stride, padding, dilation)
    )
    weight = Of(filters, channels // groups, *kernel)
    return (
        "conv2d",
        Of(n, channels, *size),
        weight,
        Of(filters) if n % 2 else None,
        *options,
        groups,
    )


def attention_case(batch, queries, keys, depth, width, mask=None, causal=False):
    q, k, v = Of(*batch, queries, depth), Of(*batch, keys, depth), Of(*batch, keys, width)
    return "attention", q, k, v, mask, causal, 0.4


def running_moments(channels):
    return Of(channels, tracked=False), Of(channels, tracked=False, positive=True)


# One of each kind, small enough for finite differences.
SMALL = [
    ("linear", Of(2, 3, 5), Of(4, 5), Of(4)),
    ("linear", Of(5), Of(4, 5), None),
    ("relu", Of(3, 7)),
    ("gelu", Of(3, 7), False),
    ("gelu", Of(3, 7), True),
    ("silu", Of(3, 7)),
    *[(name, Of(3, 7)) for name in _ACTIVATIONS],
    ("prelu", Of(3, 2, 4), Of(2)),
    ("softmax", Of(3, 7), -1),
    ("log_softmax", Of(3, 4, 2), 1),
    ("cross_entropy", Of(6, 5), class_targets(6, 5), Of(5, tracked=False), -100, 0.2),
    ("cross_entropy", Of(6, 5), class_targets(6, 5), Of(5), -100, 0.0),
    ("layer_norm", Of(3, 2, 5), 2, Of(2, 5), Of(2, 5), 1e-3),
    ("layer_norm", Of(3, 5, tracked=False), 1, None, Of(5), 1e-3),
    ("rms_norm", Of(3, 5), 1, Of(5), 1e-3),
    ("group_norm", Of(2, 6, 3), 2, Of(6), Of(6), 1e-3),
    ("batch_norm", Of(2, 3, 3, 3), Of(3), Of(3), 1e-3),
    ("batch_norm", Of(5, 3), Of(3), None, 1e-3),
    ("batch_norm_eval", Of(2, 3, 9), *running_moments(3), Of(3), Of(3), 1e-3),
    ("batch_norm_eval", Of(2, 3), Of(3), Of(3, positive=True), None, None, 1e-3),
    conv_case(1, 4, (5, 6), 2, (2, 3), (2, 1), 1, (1, 2), 2),
    ("conv2d", Of(1, 1, 3, 3, tracked=False), *conv_case(1, 1, 3, 2, 2)[2:]),
    ("conv_transpose2d", Of(1, 4, 2, 3), Of(4, 1, 2, 3), Of(2), (2, 1), (1, 0), (1, 2), 2, (3, 7)),
    ("max_pool2d", Of(2, 2, 5, 6), (3, 2), (2, 2), (1, 1), (1, 2), True),
    ("avg_pool2d", Of(2, 2, 5, 6), (3, 2), (2, 2), (1, 1), True, False, None),
    ("adaptive_max_pool2d", Of(2, 2, 5, 3), (3, 4)),
    ("adaptive_avg_pool2d", Of(2, 2, 5, 3), (3, 4)),
    attention_case((2,), 5, 6, 3, 2, random_mask(5, 6)),
    attention_case((), 5, 4, 3, 2, Of(5, 4), True),
]


def case_label(case):
    return "-".join(f"{v.dtype}" if isinstance(v, np.ndarray) else str(v) for v in case)


def each_of(cases):
    return pytest.mark.parametrize("case", cases, ids=case_label)


class Call:
    """A case with values, as a function of its tracked operands."""

    def __init__(self, case, dtype="float64", arrange=lambda x: x):
        self.name, *given = case
        self.rng = np.random.default_rng(zlib.crc32(case_label(case).encode()))
        self.dtype, self.arrange = dtype, arrange
        self.args = [
            self.random(v.shape, v.positive)
            if isinstance(v, Of)
            else arrange(xt.asarray(v))
            if isinstance(v, np.ndarray)
            else v
            for v in given
        ]
        self.places = [i for i, v in enumerate(given) if isinstance(v, Of) and v.tracked]

    def random(self, shape, positive=False):
        values = self.rng.standard_normal(shape)
        return self.arrange(xt.asarray(abs(values) if positive else values, dtype=self.dtype))

    def function(self, *tracked):
        args = dict(enumerate(self.args)) | dict(zip(self.places, tracked, strict=True))
        return FUNCTIONS[self.name](*args.values())

    def results(self, backward=xt.Array.backward):
        """The values and the gradients. Leaves are made in place, which keeps their layout."""
        leaves = [self.args[i].detach() for i in self.places]
        for i, leaf in enumerate(leaves):
            if 0 in leaf.strides:  # such an array cannot be a leaf
                leaves[i] = leaf = leaf.copy()
            leaf.requires_grad = True
        y = self.function(*leaves)
        self.rng = np.random.default_rng(0)
        if y.requires_grad:
            backward(y, self.random(y.shape))
        gradients = [xt.zeros_like(x.detach()) if x.grad is None else x.grad for x in leaves]
        return [np.asarray(x.detach().to_device("cpu")) for x in (y, *gradients)]

    def check(self, gradients=True, backward=xt.Array.backward):
        pairs = list(zip(self.results(backward), without_kernels()(self.results)(), strict=True))
        for got, want in pairs if gradients else pairs[:1]:
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            size = abs(want[np.isfinite(want)]).max(initial=1)
            bound = {2: 2, 4: 64, 8: 256}[got.itemsize] * xt.finfo(got.dtype).eps * float(size)
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=bound)
