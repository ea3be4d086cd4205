"""Programs that between them call every primitive."""

from calls import CALLS
from elementwise_ops import UFUNC_OPS
from fused_cases import SMALL, Call, case_label
from special_references import INNER
from step_cases import CASES, after

import xtensor as xt
import xtensor.numpy as xnp
from xtensor import _native
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.extra.unstable_orders import argpartition, partition, unstable_argsort
from xtensor.autograd import variable
from xtensor.nn import QuantizedWeight
from xtensor.nn import functional as F
from xtensor.nn._fused.cells import Cell, Weights
from xtensor.nn._fused.recurrent import run_layer


def _fused(case):
    def program(x):
        call = Call(case)
        for k in call.places:
            call.args[k] = call.args[k] * x[0, 0]
        call.results()

    return program


def _losses(x):
    y = variable(x / 9 + 0.1)
    F.binary_cross_entropy(y, y.T), F.mse_loss(y, x), xt.special.gammaln(y).sum().backward()
    F.prelu(x, x[0]), F.dropout(y), xt.special.softmax(xt.concat([y] * 5), 0)
    xt.sum(F.log_softmax(y, -1) * x).backward()


def _images(x):
    y = variable(x[None, None])
    for mode in "reflect", "constant":
        F.interpolate(F.pad(y, (1, 2, 0, 1), mode, None), (3, 8), mode="bilinear").sum().backward()
    F.pad(y, (1, 1), value=2.0), F.interpolate(y, scale_factor=2)


def _small_weights(x):
    F.linear(x, QuantizedWeight(x[:2]), x[0, :2]), F.scaled_dot_product_attention(x[:2], x, x)


def _recurrent(x):
    y = variable(x / 9)
    weights = Weights(xt.concat([y, y.T, -y]), xt.concat([y.T, y, y]), y.reshape(9), None, None)
    xt.sum(run_layer(Cell.GRU, y, None, 1, [y[:1]], weights)[0] * x).backward()


def _reads(x):
    x[0, 0].item(), float(x[0, 0]), repr(x), xt.arange(x[0, 0]), x.copy().__dlpack__()
    holds_anywhere(x > 0)


def _draws(x):
    xt.random.uniform(size=2), xt.random.integers(3), xnp.random.default_rng(0).random()


def _others(x):
    xt.empty(1), xt.clip(x), _native.transfer(x, device=x.device), _native.alias(x), x[1, 2]
    partition(x, kth=(0,)), argpartition(x, kth=(0,)), unstable_argsort(x, kind="quicksort")
    x.copy()[[0]] = x[1]
    _native.reductions.number_max(x), _native.reductions.number_min(x, axis=0)


def _op(name):
    op = getattr(_native.ops, name)

    def program(x):
        whole = xt.astype(x, xt.int64) + 1
        operands = [(x.T + k + 1) / (6 + k) for k in range(len(op.operands))]
        if "float64" not in op.dtypes:
            operands = [whole] * len(operands)
        op(*([x, whole] if name == "ldexp" else operands))

    return program


def reachable():
    """The primitives that programs reach on the default device. A GPU has no kernel for four."""
    on_cpu_only = {"recurrence", "recurrence_backward", "attention_by_query", "adaptive_max_pool2d"}
    return _native.registry.keys() - (set() if xt.empty(0).device == "cpu" else on_cpu_only)


# Each takes a matrix like that of `calls.matrix`.
PROGRAMS = {
    **CALLS,
    **{case_label(case): _fused(case) for case in SMALL},
    **{
        f"step {k}": lambda x, case=case: after(case, 3, "float64", 0.1)
        for k, case in enumerate(CASES)
    },
    **{f"op {name}": _op(name) for name in (*UFUNC_OPS, *INNER)},
    **{
        program.__name__: program
        for program in (_losses, _images, _recurrent, _small_weights, _reads, _draws, _others)
    },
}
