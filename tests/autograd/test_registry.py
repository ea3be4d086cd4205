"""Every primitive in the registry under `vmap` and in forward mode.

The calls to try are those that the programs of `primitive_calls` make, on three matrices.
"""

from collections import defaultdict
from functools import cache, partial
from itertools import product

import numpy as np
import pytest
from calls import matrix
from fused_cases import without_kernels
from primitive_calls import PROGRAMS, reachable
from transform_checks import check_forward, check_vmap, floats_of

import xtensor as xt
from xtensor import _native
from xtensor.autograd import BatchedError, TrackedError, jvp, vjp, vmap
from xtensor.autograd._batching import BATCHING
from xtensor.autograd._layers import FORWARD, REVERSE

CALLS_OF_EACH = 6  # at most, of different shapes and options
# What `vmap` must refuse, as its result would differ in kind between examples.
NOT_BATCHED = {"item", "implicit_item", "host_values", "export", "flatnonzero"}
# They have no operand, or give Python values. test_vmap.py has them.
WITHOUT_ARRAYS = {"empty", "full", "random_bits", "next_draw", "numpy_draw", "sample"}
WITHOUT_ARRAYS |= {"holds_anywhere", "holds_everywhere"}
# Operands that a forward kernel has noted, or that a backward kernel takes on trust. They have no
# derivative of their own, and agree with the others only if all come from one example.
NOTED = {"row_stats", "standardisers", "sources", "states", "gates", "cells"}
# Their results are not unique, or are constants by definition. test_forward_mode.py has them.
NOT_DIFFERENCED = {"linalg.eig", "as_constant", "alias"}
# Operands that count as constants: a shift that cancels, or a result that a backward kernel reads.
CONSTANT_OPERANDS = {("subtract_peak", "peak"), ("relu_backward", "y"), ("attention_backward", "y")}
CONSTANT_OPERANDS |= {("normalise", "running_mean"), ("normalise", "running_variance")}
# Their derivative by the first operand, a shape or an order, is refused in both modes.
REFUSED = {"beta_density", "gamma_density", "gammainc", "gammaincc", "riemann_zeta"}


def copied(x):
    return x.detach().copy() if isinstance(x, xt.Array) else x


def calls_on(x):
    found = defaultdict(list)
    for label, program in PROGRAMS.items():

        def note(layer, primitive, *operands, label=label, **options):
            found[label, primitive].append(([*map(copied, operands)], options))
            return layer.forward(primitive, *operands, **options)

        layer = _native.Layer(-1, defaultdict(lambda note=note: note))
        with layer:
            program(x)
        layer.end()
    return found


def kind_of(call):
    operands, options = call
    return str([(x.shape, x.dtype) if isinstance(x, xt.Array) else x for x in operands]), str(
        options
    )


@cache
def examples():
    """For each primitive, triples of calls that differ only in the values of their arrays."""
    noise = np.random.default_rng(0).uniform(-0.06, -0.01, (3, 3, 3))
    runs = [calls_on(0.95 * matrix() - xt.asarray(x + x.T)) for x in noise]
    found = defaultdict(dict)
    for key in runs[0]:
        for triple in zip(*[run[key] for run in runs], strict=False):
            if len(set(map(kind_of, triple))) == 1 or key[1].name in WITHOUT_ARRAYS:
                found[key[1].name].setdefault(kind_of(triple[0]), triple)
    return {name: [*kinds.values()][:CALLS_OF_EACH] for name, kinds in found.items()}


def as_function(primitive, call, places, with_notes=True):
    """Of the operands at these places. It also returns what the primitive writes to."""
    operands, options = call

    def function(*given):
        own = dict(enumerate(operands)) | dict(zip(places, given, strict=True))
        own = [
            x.copy() if primitive.writes and isinstance(x, xt.Array) else x for x in own.values()
        ]
        found = primitive(*own, **options)
        if getattr(primitive, "notes", None) and not with_notes:
            return found[0]
        return found, own if primitive.writes else None

    return function


def places_of(call, accepts=lambda x: True):
    return [k for k, x in enumerate(call[0]) if isinstance(x, xt.Array) and accepts(x)]


each_primitive = pytest.mark.parametrize("name", sorted(reachable()))


@each_primitive
def test_it_has_rules_or_marks_and_an_example(name):
    primitive = _native.registry[name]
    for table in REVERSE, FORWARD:
        table[primitive]  # which raises if there is none, or if it names what the primitive lacks
    assert primitive in BATCHING.defined or primitive.family in BATCHING.defined
    assert examples()[name]


@pytest.mark.parametrize("name", sorted(reachable() - WITHOUT_ARRAYS))
def test_vmap_equals_a_loop(name):
    primitive = _native.registry[name]
    for triple in examples()[name]:
        places = places_of(triple[0])
        function = as_function(primitive, triple[0], places)
        batches = [xt.stack([call[0][k] for call in triple]) for k in places]
        if name in NOT_BATCHED:
            with pytest.raises(BatchedError):
                vmap(function)(*batches)
            continue
        choices = [(0,) if name == "compress" else (0, None)] * len(places)
        if name == "compress":
            choices[1] = (None,)
        if NOTED.intersection(primitive.operands) or len(places) > 4:
            choices = [(0,)] * len(places)
        for in_axes in product(*choices):
            if 0 in in_axes:
                args = [
                    x[0, ...] if axis is None else x
                    for x, axis in zip(batches, in_axes, strict=True)
                ]
                check_vmap(function, *args, in_axes=in_axes)
        if name not in ("as_strided", "view", "compress") and places:  # those depend on the layout
            check_vmap(function, *[xt.moveaxis(x, 0, -1).copy() for x in batches], in_axes=-1)


def is_smooth(x):
    return x.dtype in (xt.float64, xt.complex128)


def at_a_smooth_point(primitive, triple):
    """The first call, moved off its ties and steps, and for a map into its domain."""
    (operands, options), rng = triple[0], np.random.default_rng(0)

    stays = primitive.family == "fused" and primitive.name != "max_pool2d"

    def moved(x):
        if not isinstance(x, xt.Array) or not is_smooth(x) or stays:
            return x
        noise = xt.asarray(rng.uniform(0.1, 0.9, x.shape), dtype=x.dtype, device=x.device)
        if primitive.family in ("map", "view", "write") and primitive.name not in (
            "polygamma",
            "zeta",
        ):
            return noise + (primitive.name == "acosh")
        return x + noise / 100

    return [*map(moved, operands)], options


def refusal(transform):
    try:
        transform()
    except (NotImplementedError, TrackedError, TypeError, RuntimeError) as error:
        return type(error)


@pytest.mark.parametrize("name", sorted(reachable() - WITHOUT_ARRAYS - NOT_DIFFERENCED))
def test_forward_mode_agrees_with_differences_and_with_reverse_mode(name):
    primitive = _native.registry[name]
    for call in map(partial(at_a_smooth_point, primitive), examples()[name]):
        for k in places_of(call, is_smooth):
            operand = primitive.operands[min(k, len(primitive.operands) - 1)]
            if operand in NOTED or (name, operand) in CONSTANT_OPERANDS:
                continue
            x, function = call[0][k], as_function(primitive, call, [k], with_notes=False)

            def in_reverse(x=x, function=function):
                value, pull_back = vjp(lambda x: floats_of(function(x)), x)
                pull_back(value)

            if error := refusal(in_reverse):
                assert primitive.family in ("read", "exchange") or name in REFUSED
                assert refusal(lambda x=x, f=function: jvp(f, (x,), (x,))) is error
            elif NOTED.intersection(primitive.operands):  # which the kernel would take on trust
                without_kernels()(check_forward)(function, x)
            elif primitive.family != "read":
                check_forward(function, x)
