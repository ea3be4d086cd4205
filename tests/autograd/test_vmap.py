"""`vmap`: its axes, writes, random numbers and refusals."""

from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from arrays import make, read, sample
from calls import CALLS, RANDOM, SHAPED_BY_VALUES, matrix
from transform_checks import assert_close, check_vmap

import xtensor as xt
import xtensor.numpy as xnp
from xtensor.autograd import BatchedError, grad, no_grad, variable, vmap


def values(*shape, seed=0):
    return make(sample(shape, float, "tame", seed))


def positions(limit, *shape):
    return make(np.random.default_rng(shape).integers(-limit, limit, shape))


# `allclose` gives a Python value, and `as_strided` depends on the layout.
@pytest.mark.parametrize("name", sorted(CALLS.keys() - RANDOM - {"allclose", "as_strided"}))
def test_every_function(name):
    batch = xt.stack([matrix() * scale for scale in (1, 0.9, 0.8, 0.7, 0.6, 0.5)])
    if name in SHAPED_BY_VALUES:
        with pytest.raises(BatchedError, match="where"):
            vmap(CALLS[name])(batch)
        return
    check_vmap(CALLS[name], batch)
    check_vmap(vmap(CALLS[name]), batch.reshape(2, 3, 3, 3), in_axes=1)
    found = vmap(lambda x: xt.autograd._trees.flatten(CALLS[name](x)))
    assert [(x.shape, x.dtype) for x in found(batch[:0])] == [
        (x[:0].shape, x.dtype) for x in found(batch)
    ]


@pytest.mark.parametrize(("first", "second", "out"), product([0, 1, -1, None], [0, 2], [0, 1, -1]))
def test_any_axes(first, second, out):
    a, b = values(3, 3, 3), values(3, 3, 3, seed=1)
    a = a[0] if first is None else a
    expected = xt.stack(
        [
            (a if first is None else xt.moveaxis(a, first, 0)[i]) @ xt.moveaxis(b, second, 0)[i].T
            for i in range(3)
        ],
        axis=out,
    )
    assert_close(vmap(lambda a, b: a @ b.T, (first, second), out)(a, b), expected)


def test_trees_and_plain_values():
    pair = namedtuple("pair", "x y")

    def function(tree, label, *, power):
        assert (label, tree["p"].x.shape, tree["w"].shape) == ("text", (), (2,))
        return {"sum": tree["p"].x ** power + tree["w"], "same": tree["p"].y, "one": 1}, None

    tree = {"p": pair([1.0, 2.0, 3.0], np.arange(3)), "w": make([10.0, 20.0])}
    in_axes, out_axes = ({"p": 0, "w": None}, None), ({"sum": 1, "same": 0, "one": None}, 0)
    found, nothing = vmap(function, in_axes, out_axes)(tree, "text", power=2)
    assert found["sum"].tolist() == [[11, 14, 19], [21, 24, 29]]
    assert (found["same"].tolist(), found["one"], nothing) == ([0, 1, 2], 1, None)


def test_results_are_arrays_of_their_own():
    x = make([[1.0, 2.0], [3.0, 4.0]])
    same, twice, again, constant = vmap(lambda v: (v, (y := 2 * v), y, xt.ones(2)))(x)
    for k, result in enumerate([same, twice, constant]):
        result[0] = -k
    assert (x[0].tolist(), again[0].tolist(), constant.tolist()) == (
        [1, 2],
        [2, 4],
        [[-2, -2], [1, 1]],
    )


def test_nested_maps_see_each_others_arrays():
    x, y = values(3, 2), values(4, 2, seed=1)
    assert_close(vmap(lambda a: vmap(lambda b: a @ b)(y))(x), x @ y.T)


KEYS = ["i", "i, j", ":, i", ":, i, j", "i, :, j", "..., j", "1, i[:1]", "i[:, None], j", "i[0]"]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("in_axes", [a for a in product([0, None], repeat=4) if 0 in a], ids=str)
def test_reading_and_writing_by_positions(key, in_axes):
    def function(x, v, i, j):
        subscript = eval(f"np.s_[{key}]", {"np": np, "i": i, "j": j})
        written, filled = x.copy(), x.copy()
        written[subscript] = x[subscript] * v
        filled[subscript] = v
        return x[subscript], written, filled, grad(lambda x: xt.sum(x[subscript] ** 2 * v))(x)

    args = values(5, 3, 4, 3), values(5), positions(3, 5, 2), positions(2, 5, 2)
    args = [x[0, ...] if axis is None else x for x, axis in zip(args, in_axes, strict=True)]
    check_vmap(function, *args, in_axes=in_axes)


@pytest.mark.parametrize(
    "code",
    [
        "y[x > 0] = 0",
        "y[x > 0] = x[0, 0]",
        "y[x[:, 0] > 0] = x[0]",
        "y[:, x[0] > 0] = -1",
        "y[..., x[0] > 0] = xt.sum(x)",
        "y[1, x[0] > 0] = 7",
        "y[x[:, 0] > 0, 1:] = 7",
        "y[xt.eye(3, 4, dtype=bool)] += x[:, 0]",
        "y[1:] = x[None, None, 0]",
    ],
)
@pytest.mark.parametrize("start", [xt.zeros_like, xt.sin])
def test_writing_through_a_mask(code, start):
    def function(x):
        exec(code, {"xt": xt, "x": x, "y": (y := start(x))})
        return y

    check_vmap(function, values(5, 3, 4))


def test_a_fresh_array_takes_on_the_batch_in_all_its_views_and_aliases():
    def function(x):
        out = xt.arange(6.0)
        view, alias, part = out[::-2], out.detach(), out[1:3].detach()
        part[0] = x[0]
        out[3] = x[1]
        alias[5] += x[0] * x[1]
        return out, view, alias, part

    check_vmap(function, values(4, 2))


def test_a_write_under_no_grad_keeps_the_history():
    def function(w, x):
        out = w * 2
        with no_grad():
            out[0] = x
        return xt.sum(out**2)

    w, x = make([1.0, 2.0]), make([5.0, 7.0])
    check_vmap(grad(function), w, x, in_axes=(None, 0))
    assert grad(lambda w: xt.sum(vmap(function, (None, 0))(w, x)))(w).tolist() == [48, 32]


def test_writes_to_an_argument_reach_the_callers_array():
    x = make([[1.0, 2.0], [3.0, 4.0]])
    vmap(lambda v: v.__imul__(v[0].copy()), 1)(x)
    assert x.tolist() == [[1, 4], [3, 8]]


def test_an_array_from_outside_takes_no_batch():
    buffer = xt.zeros(2)
    with pytest.raises(BatchedError, match="from outside"):
        vmap(lambda x: buffer.__setitem__(0, x))([1.0, 2.0])
    assert buffer.tolist() == [0, 0]


@pytest.mark.usefixtures("on_the_cpu")
def test_memory_that_numpy_holds_takes_no_batch():
    held = np.zeros(2)
    with pytest.raises(BatchedError, match="from outside"):
        vmap(lambda x: xt.asarray(held).__iadd__(x))([1.0, 2.0])
    assert vmap(lambda x: xt.asarray(np.zeros(1)).__iadd__(x))([1.0, 2.0]).tolist() == [[1], [2]]


@pytest.mark.parametrize(
    "code",
    ["x[0] if x[0] > 0 else 0", "float(x[0])", "x.tolist()", "x[x > 0]", "xt.zeros(xt.argmax(x))",
     "x[: xt.argmax(x)]", "xt.nonzero(x)", "xt.repeat(x, xt.argsort(x))", "max(x)",
     "xt.ones(xt.argsort(x))", "xt.permute_dims(xt.eye(2), xt.argsort(x))"],
)  # fmt: skip
def test_values_that_python_would_need(code):
    with pytest.raises(BatchedError, match="where"):
        vmap(lambda x: eval(code, {"xt": xt, "x": x}))(values(3, 2))


def test_an_example_leaves_neither_xtensor_nor_the_function():
    with pytest.raises(BatchedError, match="no other library"):
        vmap(lambda x: x.__dlpack__())(values(3, 2))
    kept = []
    vmap(kept.append)(values(3, 2))
    for use in xt.sin, xt.Array.tolist, lambda x: x[0], lambda x: xt.ones(2).__iadd__(x):
        with pytest.raises(BatchedError, match="has ended"):
            use(kept[0])


def test_printing_shows_all_examples():
    seen = []
    vmap(lambda x: seen.extend([str(x), repr(x[0])]))(make([[1, 2], [3, 4]]))
    assert seen[0] == "<each of [[1 2]\n [3 4]]>" and "[1, 3]" in seen[1]


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("vmap(xt.add)(xt.ones(2), xt.ones(3))", ValueError, r"sizes \[2, 3\]"),
        ("vmap(xt.add)(xt.ones(2), 1.0)", ValueError, "no axis"),
        ("vmap(xt.exp, None)(xt.ones(2))", ValueError, "at least one"),
        ("vmap(xt.exp, 1)(xt.ones(2))", np.exceptions.AxisError, "axis 1"),
        ("vmap(xt.exp, (0, 0))(xt.ones(2))", ValueError, "2 entries"),
        ("vmap(xt.exp, 0, None)(xt.ones(2))", ValueError, "None in out_axes"),
        ("vmap(xt.exp, 0, (0, 0))(xt.ones(2))", ValueError, "one value"),
        ("vmap(xt.clip)(xt.ones(2), max=xt.ones(2))", TypeError, "by position"),
        ("vmap(lambda x: xt.sum(x, axis=-2))(xt.ones((2, 2)))", np.exceptions.AxisError, "axis -2"),
        ("vmap(lambda x: x @ x)(xt.ones(2))", ValueError, "matmul"),
        ("vmap(lambda x: x + xt.ones(3))(xt.ones((3, 2)))", ValueError, r"\(2,\) and \(3,\)"),
        ("vmap(lambda x: x @ xt.ones(3))(xt.ones((3, 2)))", ValueError, r"\(2,\) and \(3,\)"),
        ("vmap(lambda x: xt.ones(2).__setitem__(0, x))(xt.ones((2, 2)))", ValueError, r"\(2,\)"),
        ("vmap(variable)(xt.ones(2))", RuntimeError, "use grad"),
        ("vmap(lambda x: (x * variable(1.0)).backward())(xt.ones(2))", RuntimeError, "use grad"),
        ("vmap(xt.ones(2))", TypeError, "takes a function"),
    ],
)
def test_mistakes(code, error, cause):
    with pytest.raises(error, match=cause):
        eval(code)


DRAWS = [
    "rng.uniform(size=3)",
    "rng.normal(x, size=3)",
    "rng.integers(10**9, size=3)",
    "rng.bernoulli(0.5, size=64)",
    "rng.gamma(2.0, size=3)",
    "rng.gamma(x + 1)",
    "rng.poisson(1e9)",
    "rng.binomial(10**9, 0.5, size=2)",
    "rng.permutation(20)",
    "rng.choice(10**6, 3, replace=False)",
    "rng.choice(20, 20, replace=False)",
    "rng.categorical(xt.ones(1000) + x, 4)",
    "rng.multivariate_normal(xt.ones(2) * x, xt.eye(2))",
    "xt.nn.functional.dropout(xt.ones(64))",
    "numpys.normal(size=2)",
    "numpys.random()",
    "(v := xt.arange(20.0) + x, numpys.shuffle(v))[0]",
    "(v := xt.arange(20), numpys.shuffle(v))[0]",
    "(v := xt.arange(20), rng.shuffle(v))[0]",
]


@pytest.mark.parametrize("code", DRAWS)
def test_draws_differ_between_examples_and_follow_the_seed(code):
    def draws():
        xt.random.seed(0)
        names = {"xt": xt, "rng": xt.random.Generator(0), "numpys": xnp.random.default_rng(0)}
        both = vmap(vmap(lambda x: [eval(code, names | {"x": x}) for _ in range(2)]))
        return read(xt.stack(both(xt.zeros((3, 4))))).reshape(24, -1)

    assert len(np.unique(draws(), axis=0)) == 24
    np.testing.assert_array_equal(draws(), draws())


def test_draws_keep_their_distribution():
    rng = xt.random.Generator(0)
    normal, gamma = vmap(lambda k: (rng.normal(k, size=5), rng.gamma(k)))(xt.full(20_000, 3.0))
    assert read(normal).mean(0) == pytest.approx([3] * 5, abs=0.03)
    assert np.cov(read(normal).T) == pytest.approx(np.eye(5), abs=0.04)
    assert (read(gamma).mean(), read(gamma).var()) == pytest.approx((3, 3), abs=0.1)


def test_backward_goes_through_a_map():
    w, x = variable([1.0, 2.0]), variable([[1.0, 0.0], [3.0, 4.0]])
    xt.sum(vmap(lambda row: (w @ row) ** 2)(x)).backward()
    assert (w.grad.tolist(), x.grad.tolist()) == ([68, 88], [[2, 4], [22, 44]])
    with no_grad():
        assert not vmap(lambda row: w @ row)(x).requires_grad


def test_threads_map_apart_and_within():
    def work(k):
        with xt.defaults(device=device):
            return vmap(grad(lambda x: xt.sum(k * x**2)))(xt.ones((50, 3))).tolist()

    device = xt.zeros(()).device
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(20))) == [[[2 * k] * 3] * 50 for k in range(20)]
        assert vmap(lambda x: pool.submit(xt.sum, x).result())(xt.eye(2)).tolist() == [1, 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: xt.nn.functional.embedding(i, x, padding_idx=1),
        lambda x, i: xt.nn.functional.nll_loss(x, i, ignore_index=1),
        lambda x, i: xt.nn.functional.cross_entropy(x, i, x[0] ** 2, ignore_index=1),
        lambda x, i: xnp.choose(i, [x[:, 0], x[:, 1], x[:, 2]]),
        lambda x, i: x[xnp.unravel_index(i, (2, 2))] + xnp.ravel_multi_index((i, i), (3, 3)),
        lambda x, i: xnp.linalg.lstsq(x, i * 1.0)[1],
    ],
)
def test_functions_that_check_their_positions(function):
    args = values(5, 4, 3), positions(3, 5, 4) % 3
    check_vmap(function, *args)
    check_vmap(grad(lambda x, i: xt.sum(function(x, i) ** 2)), *args)


def test_a_position_that_is_wrong_in_one_example():
    for function in xt.nn.functional.nll_loss, lambda x, i: xt.nn.functional.embedding(i, x):
        with pytest.raises(IndexError, match="-1"):
            vmap(function)(xt.ones((2, 1, 3)), make([[0], [-1]]))


def test_mapped_axes_for_an_array_of_an_outer_map():
    with pytest.raises(BatchedError, match="where"):
        vmap(lambda x: vmap(lambda axes: xt.sum(x, axis=axes))([[0], [1]]))(xt.ones((1, 2, 2)))
