"""Random programs of views, writes and ops give the numerical gradient."""

import numpy as np
from arrays import LAYOUTS, make, sample
from hypothesis import given, note, settings
from hypothesis import strategies as st

import xtensor as xt
from xtensor.autograd import check_grads

# Each makes a new variable from `a` and `b`, or writes to `a`. All are 4 by 4, so that any
# two fit. The first is untracked until something tracked is written into it.
VALUES = [
    "a.T",
    "a[::-1]",
    "a[:, ::-1].T",
    "a.reshape(2, 8).reshape(4, 4)",
    "xt.broadcast_to(a[1], (4, 4))",
    "xt.broadcast_to(xt.linalg.diagonal(a)[:, None], (4, 4))",
    "a.copy()",
    "xt.zeros((4, 4))",
    "xt.zeros((8, 9))[1::2, 7:3:-1]",
    "a * b",
    "xt.sin(a) + b[0]",
    "xt.tanh(a @ b)",
    "a[[0, 0, 3, 1]]",
    "xt.concat([a[:1], b[1:]])",
    "a * b[2, 1]",
    "xt.cumulative_sum(a, axis=0) / 4",
    "a - xt.mean(b, axis=1)",
    "(a + 1j * b).imag",
]
WRITES = [
    "a[...] = b",
    "a[1] = b[:, 2]",
    "a[2, 3] = b[0, 0] ** 2",
    "a[1:] = b[:-1]",
    "a[::2, 1:3] = 0.5",
    "a += b",
    "a *= xt.cos(b)",
    "a[:2] *= b[2:]",
    "a[[1, 1, 2]] = b[:3]",
    "a[[0, 2], [1, 1]] += b[0, :2]",
    "a[xt.eye(4, dtype=bool)] = b[3]",
    "xt.sin(b, out=a)",
    "a @= b / 4",
    "xt.linalg.diagonal(a)[...] = b[1]",
    "a[0], a[1] = b[1], b[0]",
]
STEPS = st.tuples(
    st.sampled_from(VALUES) | st.sampled_from(WRITES), st.integers(0, 20), st.integers(0, 20)
)


@settings(max_examples=6 * settings.default.max_examples)
@given(steps=st.lists(STEPS, min_size=3, max_size=14), layout=st.sampled_from(LAYOUTS))
def test_random_programs(steps, layout):
    def program(x, y):
        held = [make(sample((4, 4), float, "tame", 2), layout), x, y]
        for code, i, j in steps:
            names = {"xt": xt, "a": held[-1 - i % len(held)], "b": held[-1 - j % len(held)]}
            if code in VALUES:
                held.append(eval(code, names))
            elif not xt._native.is_readonly(names["a"]):
                exec(code, names)
        return held

    note(steps)
    check_grads(program, [make(np.sin(sample((4, 4), float, "tame", seed))) for seed in (0, 1)])
