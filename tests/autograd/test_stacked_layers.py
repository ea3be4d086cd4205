"""Another layer above or below the tape changes no gradient, and misses no call."""

import numpy as np
import pytest
from arrays import LAYOUTS, make, sample
from hypothesis import given, note
from hypothesis import strategies as st
from programs import STEPS, build_program
from recorder import ABOVE_THE_TAPE, BELOW_THE_TAPE, Recorder

import xtensor as xt
from xtensor import _native
from xtensor.autograd import variable
from xtensor.nn import functional as F

either_side = pytest.mark.parametrize(
    "level", [ABOVE_THE_TAPE, BELOW_THE_TAPE], ids=["above", "below"]
)


def values(seed):
    return make(np.sin(sample((4, 4), float, "tame", seed)))


def loss_of(program, x, y):
    noise = xt.random.Generator(0).uniform(size=(4, 4))
    held = [x, y, *program(x + xt.zeros(4), y * 1)]
    return sum(xt.sum(F.gelu(value) * noise) for value in held)


def gradients_of(program, x, y):
    loss_of(program, x, y).backward()
    return [leaf.grad for leaf in (x, y) if leaf.requires_grad]


def names_without_the_tape(program):
    x, y, recorder = values(0), values(1), Recorder()
    with recorder.layer:
        loss_of(program, x, y)
    return recorder.names


def is_subsequence(some, others):
    remaining = iter(others)
    return all(name in remaining for name in some)


@either_side
@given(steps=st.lists(STEPS, min_size=3, max_size=14), layout=st.sampled_from(LAYOUTS))
def test_random_programs_under_a_layer_that_is_switched_on(level, steps, layout):
    note(steps)
    program, recorder = build_program(steps, layout), Recorder(level)
    expected = gradients_of(program, variable(values(0)), variable(values(1)))
    x, y = variable(values(0)), variable(values(1))
    with recorder.layer:
        loss = loss_of(program, x, y)
        forward = recorder.names.copy()
        loss.backward()
    assert [x.grad.tolist(), y.grad.tolist()] == [g.tolist() for g in expected]
    plain = names_without_the_tape(program)
    assert {"full", "random_bits", "gelu"} <= set(plain)
    # Under a layer or not, `out=` is an op and an assignment. Below the tape, saving shows too.
    assert forward == plain if level == ABOVE_THE_TAPE else is_subsequence(plain, forward)
    assert "gelu_backward" in recorder.names[len(forward) :]


@either_side
@pytest.mark.parametrize("followed", [0, 1], ids=["followed first", "tracked first"])
@pytest.mark.parametrize("shared", [False, True], ids=["apart", "both on one"])
@given(steps=st.lists(STEPS, min_size=3, max_size=14), layout=st.sampled_from(LAYOUTS))
def test_random_programs_with_a_slot_on_one_operand(level, followed, shared, steps, layout):
    def operands():
        pair = [values(0), values(1)]
        return [variable(x) if shared or k != followed else x for k, x in enumerate(pair)]

    note(steps)
    program, recorder = build_program(steps, layout), Recorder(level)
    expected, given = gradients_of(program, *operands()), operands()
    recorder.follow(given[followed])
    loss = loss_of(program, *given)
    assert recorder.follows(loss) and "gelu" in recorder.names
    loss.backward()
    found = [leaf.grad for leaf in given if leaf.requires_grad]
    assert [g.tolist() for g in found] == [g.tolist() for g in expected]


@either_side
@pytest.mark.parametrize("swapped", [False, True])
def test_the_backward_pass_reaches_a_slot_that_is_below_the_tape(level, swapped):
    recorder = Recorder(level)
    x, factor = variable([1.0, 2.0]), recorder.follow(xt.asarray([3.0, 4.0]))
    product = factor * x if swapped else x * factor
    factor[...] = 0  # the tape takes a copy, which keeps the slot
    xt.sum(product).backward()
    assert recorder.follows(x.grad) == (level == BELOW_THE_TAPE)
    assert x.grad.tolist() == [3, 4]


@either_side
def test_detaching_and_tracking_keep_other_slots(level):
    recorder = Recorder(level)
    view = recorder.follow(xt.ones(4))[:2]
    view.requires_grad = True
    assert _native.root(view) is view and recorder.follows(view)
    assert recorder.follows(view.detach()) and not view.detach().requires_grad
