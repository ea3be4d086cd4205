"""Calls of the kernels of the optimisers' steps."""

import numpy as np

import xtensor as xt
from xtensor.nn._fused import steps

SGD = {"momentum": 0.9, "dampening": 0.2, "nesterov": False, "first": False}
ADAM = {"beta1": 0.8, "beta2": 0.95, "eps": 1e-3, "shrink": 1.0, "unbias": 2.6}
RMSPROP = {"alpha": 0.9, "eps": 1e-3, "momentum": 0.7}
# The step, the typical size of each array of its state, and its options.
CASES = [
    ("sgd_step", [None], SGD),
    ("sgd_step", [1], SGD),
    ("sgd_step", [1], SGD | {"nesterov": True}),
    ("sgd_step", [np.nan], SGD | {"first": True}),
    ("adam_step", [1, 1, None], ADAM),
    ("adam_step", [1, 1, 1], ADAM | {"shrink": 0.99}),
    ("rmsprop_step", [1, None, None], RMSPROP),
    ("rmsprop_step", [1, 1, 0.1], RMSPROP),
]


def after(case, size, dtype, decay, arrange=lambda x: x):
    name, state, options = case
    rng = np.random.default_rng(0)
    p, g = (arrange(xt.asarray(rng.standard_normal(size), dtype=dtype)) for _ in range(2))
    wide = xt.result_type(dtype, xt.float32)
    state = [scale and xt.asarray(scale * rng.uniform(1, 2, size), dtype=wide) for scale in state]
    master = None if wide == dtype else xt.zeros(size, dtype=wide)
    getattr(steps, name)(p, g, *state, master, rate=0.1, decay=decay, **options)
    return np.asarray(xt.stack([x for x in (p, g, *state) if x is not None]).to_device("cpu"))
