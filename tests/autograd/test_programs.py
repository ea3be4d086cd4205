"""Random programs of views, writes and ops give the numerical gradient."""

import numpy as np
from arrays import LAYOUTS, make, sample
from hypothesis import given, note, settings
from hypothesis import strategies as st
from programs import STEPS, build_program

from xtensor.autograd import check_grads


@settings(max_examples=6 * settings.default.max_examples)
@given(steps=st.lists(STEPS, min_size=3, max_size=14), layout=st.sampled_from(LAYOUTS))
def test_random_programs(steps, layout):
    note(steps)
    program = build_program(steps, layout)
    check_grads(program, [make(np.sin(sample((4, 4), float, "tame", seed))) for seed in (0, 1)])
