"""Random programs of views, writes and ops."""

from arrays import make, sample
from hypothesis import strategies as st

import xtensor as xt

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


def build_program(steps, layout):
    """A function of two 4 by 4 arrays that runs a list of STEPS, and gives all its variables.

    `layout` is that of the untracked variable that it starts with.
    """

    def program(x, y):
        held = [make(sample((4, 4), float, "tame", 2), layout), x, y]
        for code, i, j in steps:
            names = {"xt": xt, "a": held[-1 - i % len(held)], "b": held[-1 - j % len(held)]}
            if code in VALUES:
                held.append(eval(code, names))
            elif 0 not in names["a"].strides:  # a broadcast is read-only
                exec(code, names)
        return held

    return program
