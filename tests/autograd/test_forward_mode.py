"""`jvp`, the Jacobians and `custom_jvp`."""

import math
import tracemalloc
from functools import partial

import numpy as np
import pytest
from arrays import make, read, sample
from fusing import OFF, fuse_mode
from transform_checks import assert_close, check_all, check_forward, check_vmap

import xtensor as xt
import xtensor.numpy as xnp
from xtensor import linalg
from xtensor.autograd import (
    _jacobians,
    check_grads,
    custom_jvp,
    custom_vjp,
    grad,
    hessian,
    jacfwd,
    jacobian,
    jacrev,
    jvp,
    no_grad,
    variable,
    vmap,
)

each_jacobian = pytest.mark.parametrize("transform", [jacfwd, jacrev, jacobian])


def values(*shape, dtype=float, seed=0):
    return make(sample(shape, dtype, "tame", seed))


def test_a_long_loop_takes_no_memory_for_its_steps():
    def decay(x):
        for _ in range(5000):
            x = x * 0.9999
        return x

    tracemalloc.start()
    with fuse_mode(OFF):  # whose queue takes some
        slope = jvp(decay, (1.0,), (1.0,))[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert slope.item() == pytest.approx(0.9999**5000) and peak < 200_000


def test_an_inner_tangent_is_not_the_outer():
    def slope(f, x):
        return jvp(f, (x,), (1.0,))[1]

    assert slope(lambda x: x * slope(lambda y: x + y, 1.0), 3.0) == 1
    assert slope(lambda x: slope(lambda y: slope(lambda z: z**4, y), x), 2.0) == 48


def test_what_cuts_a_gradient_cuts_a_tangent():
    def function(x):
        with no_grad():
            frozen, view = x * x, x[:]
        return frozen + view + x.detach() + 2 * x

    assert jvp(function, ([3.0],), ([1.0],))[1].tolist() == [2]
    with no_grad():
        assert jvp(function, ([3.0],), ([1.0],))[1].tolist() == [2]


def test_tangents_that_share_memory_survive_writes():
    def function(x):
        y = x + 1
        x[0] = 0
        z = x + 1
        x[1] = 0
        return x, y, z

    direction = make([1.0, 2.0])
    found = jvp(function, ([5.0, 5.0],), (direction,))[1]
    assert [t.tolist() for t in (*found, direction)] == [[0, 0], [1, 2], [0, 2], [1, 2]]


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (lambda x: xt.where(x > 0, xt.log(x), 0), [0.0, 1.0], [[0, 0], [0, 1]]),
        (xt.sqrt, [0.0, 1.0], [[math.inf, 0], [0, 0.5]]),
        (lambda x: xt.sqrt(xt.maximum(x, 0)), [-1.0, 1.0], [[0, 0], [0, 0.5]]),
        (lambda x: xt.sqrt(xt.pad(x, (1, 0))), [1.0], [[0], [0.5]]),
        (lambda x: xt.sqrt(xt.concat([xt.zeros(1), x]))[::-1], [1.0], [[0.5], [0]]),
        (lambda x: xt.sqrt(x)[[1, 1]], [0.0, 1.0], [[0, 0.5], [0, 0.5]]),
        (
            lambda x: xt.sqrt(xt.sum(xt.stack([x, x]), axis=0)),
            [0.0, 2.0],
            [[math.inf, 0], [0, 0.5]],
        ),
        (lambda x: xt.max(xt.sqrt(x)), [0.0, 1.0], [0, 0.5]),
        (lambda x: x * make([math.nan, 2.0]), [1.0, 1.0], [[math.nan, 0], [0, 2]]),
        (lambda x: xt.sqrt(x) ** 2, [0.0], [[math.nan]]),
        (lambda x: xt.special.cbrt(x**3), [0.0], [[math.nan]]),
    ],
)
@each_jacobian
def test_what_is_left_out_meets_no_slope(transform, function, point, expected):
    np.testing.assert_array_equal(read(transform(function)(make(point))), expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_tangents_of_half_types_are_rounded_once(dtype):
    def function(x):
        out = xt.zeros(3, dtype=dtype)
        out[1:] = xt.tanh(x / 1024 / 1024 + 6)
        return xt.sum(out[::-1] * 1024) * 16

    x = xt.ones(2, dtype=dtype)
    value, tangent = jvp(function, (x,), (x * 1024,))
    assert value.dtype == tangent.dtype == x.dtype
    assert tangent.item() == pytest.approx(32 / math.cosh(6) ** 2, rel=0.02)


def test_vectors_that_are_not_unique():
    x = values(4, 2, dtype=complex)
    check_forward(lambda x: abs(linalg.svd(x).U[:, :2]), x)
    check_forward(lambda x: linalg.eig(x[:2])[0], x)
    for function in linalg.svd, lambda x: linalg.eigh(x[:2])[1], lambda x: linalg.eig(x[:2])[1]:
        with pytest.raises(RuntimeError, match="arbitrary phase"):
            jvp(function, (x,), (x,))


def model(tree, scale):
    return {"y": xt.sin(tree["a"] @ tree["b"]) * scale, "n": xt.argmax(tree["b"])}, "note"


@pytest.mark.parametrize("chunk_size", [None, 1, 4, 100])
@each_jacobian
def test_trees_argnums_aux_and_chunks(transform, chunk_size):
    a, b = sample((2, 3), float, "tame"), sample((3,), float, "tame", 1)
    find = transform(model, (0, 1), has_aux=True, chunk_size=chunk_size)
    found, aux = find({"a": make(a), "b": make(b)}, 2.0)
    (by_tree, by_scale), slopes = found["y"], 2 * np.cos(a @ b)
    assert_close(by_tree["a"], make(np.diag(slopes)[:, :, None] * b))
    assert_close((by_tree["b"], by_scale), (make(slopes[:, None] * a), make(np.sin(a @ b))))
    assert aux == "note" and found["n"][0]["b"].tolist() == [0, 0, 0]


@each_jacobian
def test_dtypes_and_edges(transform):
    assert transform(lambda z: abs(z) ** 2)(make([3 + 4j])).tolist() == [[6 + 8j]]
    assert transform(lambda x: x * make([2.0]))(xt.ones(1, dtype="float32")).dtype == xt.float32
    assert transform(lambda x: x[:0])(xt.ones(2)).shape == (0, 2)
    assert transform(lambda x: xt.ones(2) + xt.sum(x))(xt.ones(0)).shape == (2, 0)
    first, second = transform(lambda x: (x, x))(xt.ones(2))
    first[0] = 5
    assert second.tolist() == [[1, 0], [0, 1]]
    by_x, by_y = transform(xt.add, (0, 1))(xt.ones(1), xt.ones(1))
    by_x[0] = 5
    assert by_y.tolist() == [[1]]
    with pytest.raises(ValueError, match="chunk_size"):
        transform(xt.sin, chunk_size=0)


def test_forward_mode_takes_a_complex_result():
    assert jacfwd(lambda x: x * 2j)(1.0) == 2j


@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize("inner", [jacfwd, jacrev])
def test_second_derivatives_by_any_modes(outer, inner):
    def function(x):
        return xt.sum(x[1:] ** 1.5 * x[:-1])

    expected = [[0, 3, 0], [3, 0.375, 0], [0, 0, math.inf]]
    assert hessian(function)(make([1.0, 4.0, 0.0])).tolist() == expected
    x = make([1.0, 4.0, 9.0])
    assert_close(outer(inner(function))(x), hessian(function)(x))
    check_vmap(outer(inner(function)), xt.stack([x, x + 1]))


@each_jacobian
def test_all_chunks_draw_the_same_numbers(transform):
    rng, twin = xt.random.Generator(0), xt.random.Generator(0)
    found = transform(lambda x: xt.sum(x) * rng.normal(size=20), chunk_size=2)(xt.ones(6))
    assert_close(found, twin.normal(size=20)[:, None] * xt.ones(6))
    assert rng.state == twin.state


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("transform", [jacfwd, jacrev])
def test_memory_is_bounded(transform, monkeypatch):
    monkeypatch.setattr(_jacobians, "CHUNK_BYTES", 1 << 20)
    x, wide = values(100), values(10_000, seed=1)
    sizes, add = [], _jacobians._Stacks.add
    monkeypatch.setattr(_jacobians._Stacks, "add", lambda *a: sizes.append(len(a[2][0])) or add(*a))
    found = transform(lambda x: x * xt.sum(xt.sin(wide * xt.sum(x))))(x)
    assert wide.nbytes < max(sizes) * wide.nbytes <= 1 << 20
    total = xt.sum(x)
    expected = xt.eye(100) * xt.sum(xt.sin(wide * total)) + x[:, None] * (
        wide @ xt.cos(wide * total)
    )
    assert_close(found, expected)


@pytest.mark.parametrize(("inputs", "outputs", "sizes"), [(3, 50, {3}), (8, 50, {8}), (50, 8, {8})])
def test_jacobian_takes_the_cheaper_mode(inputs, outputs, sizes, monkeypatch):
    seen, original = set(), _jacobians.with_batching
    monkeypatch.setattr(
        _jacobians, "with_batching", lambda n, *a, **k: seen.add(n) or original(n, *a, **k)
    )
    matrix = values(outputs, inputs)
    assert_close(jacobian(lambda x: matrix @ x)(xt.ones(inputs)), matrix)
    assert seen == sizes


@custom_jvp
def softplus(x, scale):
    return xt.log1p(xt.exp(x)) * scale


@softplus.defjvp
def _(primals, tangents):
    (x, scale), (dx, dscale) = primals, tangents
    return softplus(x, scale), dx * scale * xt.special.expit(x) + dscale * xt.logaddexp(x, 0)


def test_custom_jvp_serves_all_transforms():
    assert jvp(partial(softplus, scale=2), (1000.0,), (1.0,))[1] == 2
    assert grad(softplus)(1000.0, 2) == 2
    check_all(softplus, [values(3), values(3, seed=1)])
    check_all(vmap(softplus, (0, None)), [values(2, 3), values(3, seed=1)])
    x = variable([1000.0])
    softplus(x, 3).backward()
    assert x.grad.tolist() == [3]


def in_numpy(function, *arrays):
    return xt.asarray(function(*[x.to_numpy() for x in arrays]))


def sine_by_jvp():
    sine = custom_jvp(partial(in_numpy, np.sin))
    sine.defjvp(lambda x, t: (sine(*x), t[0] * in_numpy(np.cos, *x)))
    return sine


def sine_by_vjp():
    sine = custom_vjp(partial(in_numpy, np.sin))
    sine.defvjp(
        lambda x: (in_numpy(np.sin, x), x),
        lambda x, g: (in_numpy(lambda x, g: g * np.cos(x), x, g),),
    )
    return sine


@pytest.mark.parametrize("sine", [sine_by_jvp(), sine_by_vjp()], ids=["jvp", "vjp"])
def test_a_function_that_leaves_xtensor_runs_on_each_example(sine):
    x, w = values(3, 2), variable(2.0)
    assert_close(vmap(vmap(sine))(x), xt.sin(x))
    assert_close(vmap(grad(lambda x: xt.sum(sine(x))))(x), xt.cos(x))
    assert_close(grad(lambda x: xt.sum(vmap(sine)(x)))(x), xt.cos(x))
    assert_close(vmap(grad(lambda x: xt.sum(w * sine(x))))(x), 2 * xt.cos(x))
    for transform in jacrev, jacobian:
        assert_close(transform(sine)(x[0]), xt.eye(2) * xt.cos(x[0]))


def test_a_custom_rule_holds_under_vmap():
    clipped = custom_vjp(lambda x, w: x * w)
    clipped.defvjp(lambda x, w: (x * w, (x, w)), lambda r, g: (xt.clip(g * r[1], -1, 1), g * r[0]))
    x = make([1.0, 2.0])
    by_x, by_w = grad(lambda x, w: xt.sum(vmap(clipped, (0, None))(x, w)), (0, 1))(x, 5.0)
    assert (by_x.tolist(), by_w) == ([1, 1], 3)


def test_a_forward_that_runs_again_draws_the_same_numbers():
    noisy, w = custom_vjp(lambda x: x), variable(1.0)
    noisy.defvjp(lambda x: (x * (r := xt.random.uniform(size=3)), r), lambda r, g: (g * r,))
    slopes, value = grad(lambda x: (xt.sum(y := noisy(x * w)), y), has_aux=True)(xt.ones(3))
    assert slopes.tolist() == value.tolist()


def test_mistakes_in_a_custom_jvp():
    double = custom_jvp(lambda x: 2 * x)
    with pytest.raises(NotImplementedError, match="defjvp"):
        grad(double)(1.0)
    for rule, error in (lambda x, t: t[0], TypeError), (lambda x, t: (x[0], t[0][:1]), ValueError):
        double.defjvp(rule)
        with pytest.raises(error, match="the jvp of"):
            jvp(double, (xt.ones(2),), (xt.ones(2),))

    def closing_over(x):
        scaled = custom_jvp(lambda y: x * y)
        scaled.defjvp(lambda y, t: (x * y[0], x * t[0]))
        return scaled

    with pytest.raises(RuntimeError, match="make it one of that function's arguments"):
        grad(lambda y: xt.sum(vmap(lambda x: closing_over(x)(y))(xt.ones(2))))(1.0)
    with pytest.raises(RuntimeError, match="tracked array that is not one of its arguments"):
        jvp(lambda x: closing_over(x)(x), (1.0,), (1.0,))
    check_grads(
        lambda y: vmap(lambda x, y: softplus(y, 2) * x, (0, None))(xt.ones(2), y), [values(2)]
    )


@pytest.mark.parametrize("size", [2, 8])
@pytest.mark.parametrize("change", [lambda g: xt.clip(g, -100, 100), xt.sign, abs])
def test_a_backward_that_is_not_linear_gives_no_tangent(change, size):
    clipped = custom_vjp(lambda x: x)
    clipped.defvjp(lambda x: (x, None), lambda _, g: (change(g),))

    def function(x):
        return xt.tile(-500 * clipped(x), (9,))

    assert_close(jacobian(function)(xt.ones(size)), jacrev(function)(xt.ones(size)))
    with pytest.raises(RuntimeError, match="not linear"):
        jacfwd(function)(xt.ones(size))


@pytest.mark.parametrize(
    "tangent",
    [lambda x, t: 2 * x * t.item(), lambda x, t: t + t.detach(), lambda x, t: t**2, lambda x, t: x],
)
def test_a_tangent_that_is_cut_or_not_linear_gives_no_gradient(tangent):
    square = custom_jvp(lambda x: x * x)
    square.defjvp(lambda x, t: (square(*x), tangent(*x, *t)))
    with pytest.raises(RuntimeError, match="not linear"):
        grad(square)(3.0)


@each_jacobian
def test_writes_to_outside_arrays_take_effect_once(transform):
    norm, scale = xt.nn.BatchNorm1d(1, dtype="float64"), xt.ones(3)

    def function(x):
        scale[1:] *= 2
        scale[...] *= 2
        norm(x[:, None])
        return xt.tile(xt.sqrt(x) * scale[1], (3,))

    found = transform(function, chunk_size=2)(make([0.0, 1, 1, 1, 1]))
    assert linalg.diagonal(found).tolist() == [math.inf, 2, 2, 2, 2]
    assert (scale.tolist(), norm.num_batches_tracked) == ([2, 4, 4], 1)
    assert norm.running_mean.item() == pytest.approx(0.08)


def test_a_function_that_does_not_repeat_itself():
    rng = np.random.default_rng(0)

    def function(x):
        return xt.tile(x, (3,)) * rng.uniform(1, 2)

    assert len(set(linalg.diagonal(jacobian(function, chunk_size=1)(xt.ones(3))).tolist())) == 1
    with pytest.raises(RuntimeError, match="other values"):
        jacfwd(function, chunk_size=1)(xt.ones(3))


@pytest.mark.usefixtures("on_the_cpu")
def test_numpys_draws_into_an_array_or_a_list():
    rng = xnp.random.default_rng(0)

    def function(x):
        noise, order = xt.zeros(3), [*range(1, 20)]
        rng.random(out=noise), rng.shuffle(order)
        return x * xt.sum(noise) * order[0]

    assert len(set(linalg.diagonal(jacfwd(function, chunk_size=1)(xt.ones(3))).tolist())) == 1
    assert len(set(vmap(lambda x: rng.random(out=xt.zeros(1))[0])(xt.ones(3)).tolist())) == 3
    with pytest.raises(xt.autograd.BatchedError):
        vmap(function)(xt.ones(3))


@pytest.mark.parametrize("read", [lambda x: x, lambda x: x.tolist()])
def test_a_custom_function_may_write_to_its_arguments_under_vmap(read):
    fill = custom_vjp(lambda x, out: out.__setitem__(..., read(x)))
    x = values(3, 2)
    assert_close(vmap(lambda x: (out := x * 0, fill(x, out))[0])(x), x)
    assert vmap(sine_by_vjp())(x[:0]).shape == (0, 2)


def test_a_custom_function_that_draws_under_vmap():
    noisy = custom_vjp(lambda w: w * xt.random.uniform())
    noisy.defvjp(lambda w: (w * (r := xt.random.uniform()), r), lambda r, g: (g * r,))
    slope, found = grad(
        lambda w: (xt.sum(y := vmap(lambda _: noisy(w))(xt.ones(2))), y), has_aux=True
    )(1.0)
    assert found[0] != found[1] and slope == xt.sum(found)
