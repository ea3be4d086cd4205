"""Random programs of views, writes and ops, under each transform and each pair of them."""

from itertools import product

import numpy as np
import pytest
from arrays import LAYOUTS, make, sample
from fusing import ALL, OFF, fuse_mode
from hypothesis import given, note, settings
from hypothesis import strategies as st
from programs import STEPS, build_program
from transform_checks import STEP, assert_close, check_forward, looped, random_like

import xtensor as xt
from xtensor.autograd import check_grads, checkpoint, grad, jvp, vmap

PROGRAMS = {"steps": st.lists(STEPS, min_size=3, max_size=14), "layout": st.sampled_from(LAYOUTS)}


def operands(*batch):
    return [make(np.sin(sample((*batch, 4, 4), float, "tame", seed))) for seed in (0, 1)]


@settings(max_examples=6 * settings.default.max_examples)
@given(**PROGRAMS)
def test_random_programs(steps, layout):
    note(steps)
    program = build_program(steps, layout)
    check_grads(program, operands())
    check_forward(program, *operands())


def weights_like(arrays):
    rng = np.random.default_rng(0)
    return [random_like(x, rng) for x in arrays]


def score(function):
    def weighted(*args):
        results = function(*args)
        return sum(xt.sum(y * w) for y, w in zip(results, weights_like(results), strict=True))

    return weighted


def by_differences(function):
    def slopes(*args):
        ahead, behind = (
            function(*[x + step * t for x, t in zip(args, weights_like(args), strict=True)])
            for step in (STEP, -STEP)
        )
        return [(a - b) / (2 * STEP) for a, b in zip(ahead, behind, strict=True)]

    return slopes


def along_weights(gradient):
    return lambda *args: [
        sum(xt.sum(g * t) for g, t in zip(gradient(*args), weights_like(args), strict=True))
    ]


def shared_second(mapping):
    """The second argument is the same for all examples, so writes to its copy take on the batch."""
    return lambda function: lambda x, y: mapping(function, (0, None))(x, y[0])


# Each turns a function of two arrays that gives a list into another: by a transform, and without.
TRANSFORMS = {
    "grad": (
        lambda f: along_weights(grad(score(f), (0, 1))),
        lambda f: by_differences(lambda *args: [score(f)(*args)]),
    ),
    "jvp": (lambda f: lambda *args: jvp(f, args, weights_like(args))[1], by_differences),
    "vmap": (vmap, looped),
    "vmap of one": (shared_second(vmap), shared_second(looped)),
    "checkpoint": (checkpoint, lambda f: f),
}


@pytest.mark.parametrize("fused", [False, True], ids=["eager", "fused"])
@pytest.mark.parametrize(("outer", "inner"), list(product(TRANSFORMS, repeat=2)))
@settings(max_examples=max(settings.default.max_examples // 3, 1))
@given(**PROGRAMS)
def test_random_programs_under_two_transforms(outer, inner, fused, steps, layout):
    """The inner one is checked alone, and the outer one on top of it."""
    note(steps)
    program = build_program(steps, layout)

    def function(x, y):
        return program(x.copy(), y.copy())

    batches = [[2 + k] * name.startswith("vmap") for k, name in enumerate((outer, inner))]
    once, reference = (way(function) for way in TRANSFORMS[inner])
    twice, reference_of_once = (way(once) for way in TRANSFORMS[outer])
    for transformed, plain, batch in (
        (once, reference, batches[1]),
        (twice, reference_of_once, batches[0] + batches[1]),
    ):
        with fuse_mode(ALL if fused else OFF):
            found = transformed(*operands(*batch))
        assert_close(found, plain(*operands(*batch)), 1e-5)
