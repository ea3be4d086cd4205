"""Checks of `vmap` against a loop, and of forward mode against differences and reverse mode."""

import numpy as np
from arrays import read

import xtensor as xt
from xtensor.autograd import check_grads, jvp, vjp, vmap
from xtensor.autograd._trees import flatten

STEP = 1e-6


def arrays_of(tree):
    return [x for x in flatten(tree) if isinstance(x, xt.Array)]


def floats_of(tree):
    return [x for x in arrays_of(tree) if x.dtype.kind in "fc"]


def assert_close(found, expected, tolerance=1e-10):
    for got, wanted in zip(arrays_of(found), arrays_of(expected), strict=True):
        assert (got.dtype, got.shape, got.device) == (wanted.dtype, wanted.shape, wanted.device)
        got, wanted = read(got.detach()), read(wanted.detach())
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted)
        else:
            size = abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * size)


def looped(function, in_axes=0):
    """What `vmap` must equal, for arguments that are arrays and results in a flat list."""

    def loop(*args):
        axes = in_axes if isinstance(in_axes, tuple) else (in_axes,) * len(args)
        pairs = list(zip(args, axes, strict=True))
        size = next(x.shape[axis] for x, axis in pairs if axis is not None)
        found = [
            arrays_of(
                function(
                    *[
                        x if k is None else xt.take(x, xt.asarray(i, device=x.device), axis=k)
                        for x, k in pairs
                    ]
                )
            )
            for i in range(size)
        ]
        return [xt.stack(parts) for parts in zip(*found, strict=True)]

    return loop


def check_vmap(function, *args, in_axes=0, tolerance=1e-10):
    found = vmap(lambda *example: arrays_of(function(*example)), in_axes)(*args)
    assert_close(found, looped(function, in_axes)(*args), tolerance)


def random_like(x, rng):
    real, imag = rng.standard_normal((2, *x.shape))
    return xt.asarray(
        real + 1j * imag if x.dtype.kind == "c" else real, dtype=x.dtype, device=x.device
    )


def _inner(first, second):
    return sum(xt.sum(xt.real(xt.conj(a) * b)).item() for a, b in zip(first, second, strict=True))


def check_forward(function, *args):
    """Tangents equal central differences, and `<w, J t>` equals `<J* w, t>`."""
    rng = np.random.default_rng(0)
    directions = [random_like(x, rng) for x in args]

    def results(*point):
        return floats_of(function(*point))

    value, tangents = jvp(results, args, directions)
    assert_close(value, results(*[x.copy() for x in args]))
    ahead, behind = (
        results(*[x + step * t for x, t in zip(args, directions, strict=True)])
        for step in (STEP, -STEP)
    )
    assert_close(tangents, [(a - b) / (2 * STEP) for a, b in zip(ahead, behind, strict=True)], 1e-5)
    weights = [random_like(y, rng) for y in value]
    forward = _inner(weights, tangents)
    backward = _inner(vjp(results, *args)[1](weights), directions)
    assert abs(forward - backward) <= 1e-9 * (1 + abs(forward))


def check_all(function, args, batches=True, draws=False):
    """Both modes to the second order and on a batch of directions, and a batch of gradients."""
    check_grads(function, args)
    check_forward(function, *args)
    rng = np.random.default_rng(1)

    def results(*point):
        return floats_of(function(*point))

    weights = [random_like(y, rng) for y in results(*[x.copy() for x in args])]

    def gradients(*point):
        return vjp(results, *point)[1](weights)

    check_forward(gradients, *args)
    if draws:  # which differ between examples
        return
    directions = [xt.stack([random_like(x, rng) for _ in range(2)]) for x in args]
    check_vmap(lambda *t: jvp(results, args, t)[1], *directions)
    if batches:
        check_vmap(gradients, *[xt.stack([x, x * (1 + 2.0**-20)]) for x in args], tolerance=1e-8)
