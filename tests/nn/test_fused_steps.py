"""The kernels of the optimisers' steps against their composite forms."""

import numpy as np
import pytest
from fused_cases import without_kernels
from step_cases import CASES, SGD, after

import xtensor as xt
from xtensor.autograd import variable
from xtensor.nn._fused import steps


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_kernels_match_their_composites(case, dtype):
    settings = [(0, 0.0), (1, 0.1), (16, 0.0), (17, 0.1), (17_000, 0.1)]
    found = [after(case, size, dtype, decay) for size, decay in settings]
    for got, (size, decay) in zip(found, settings, strict=True):
        bound = 8 * np.finfo(dtype).eps
        with without_kernels():
            expected = after(case, size, dtype, decay)
        np.testing.assert_allclose(got, expected, rtol=bound, atol=bound)


@pytest.mark.parametrize("case", CASES)
def test_strided_and_half_parameters(case):
    want = after(case, 9, "float64", 0.1)
    stepped = after(case, 9, "float64", 0.1, lambda x: xt.stack([x, x], axis=1)[:, 0])
    np.testing.assert_allclose(stepped, want, rtol=1e-13)
    np.testing.assert_allclose(after(case, 9, "float16", 0.1), want, rtol=2e-3, atol=2e-3)


def descend(p, g, buffer=None):
    steps.sgd_step(p, g, buffer, None, rate=1, decay=0, **SGD)


def test_the_tape_keeps_what_a_step_overwrites():
    p = variable(xt.asarray([1.0, 2.0]))
    loss = xt.sum(p * p)
    descend(p.detach(), xt.ones(2))
    loss.backward()
    assert (p.tolist(), p.grad.tolist()) == ([0, 1], [2, 4])


def test_the_tape_records_a_step():
    g, p = variable(xt.ones(2)), xt.zeros(2)
    descend(p, g)
    xt.sum(p).backward()
    assert g.grad.tolist() == [-1, -1]


def test_a_gradient_may_overlap_its_parameter():
    x = xt.arange(100.0)
    descend(x[1:], x[:-1])
    assert x[1:].tolist() == [1] * 99


@pytest.mark.usefixtures("on_the_cpu")
def test_read_only_and_misshapen_state_is_refused():
    frozen, p = np.ones(3), xt.ones(3)
    frozen.flags.writeable = False
    for args, message in [
        ((xt.asarray(frozen), p), "read-only"),
        ((p, xt.ones(3), xt.asarray(frozen)), "read-only"),
        ((p, xt.ones(3), xt.ones(2)), "expected 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            descend(*args)
    assert p.tolist() == frozen.tolist() == [1, 1, 1]
