"""Changes of shape and order, and which of their results are views or read-only."""

import numpy as np
import pytest
from arrays import DTYPES, INTEGERS, assert_matches, make, overlaps, promoted, read
from hypothesis import given
from hypothesis import strategies as st
from records import Draw, Record, call, each, outcome

import xtensor as xt


def _dtypes(d):
    return d.choice([[d.choice(DTYPES)], DTYPES])


def _concat_arguments(d):
    shape, dtypes = d.shape(1), _dtypes(d)
    axis = d.axis(len(shape)) % len(shape)
    lengths = [shape[axis], *d.small_shape(0, 3)]
    parts = [d.array(dtypes, (*shape[:axis], n, *shape[axis + 1 :])) for n in lengths]
    return call(parts, axis=d.choice([axis, axis - len(shape), None]))


def _stack_arguments(d):
    shape, dtypes = d.shape(), _dtypes(d)
    parts = tuple(d.array(dtypes, shape) for _ in range(d.integer(1, 3)))
    return call(parts, axis=d.axis(len(shape) + 1))


def _joined(function):
    return lambda parts, axis: function([x.astype(promoted(*parts)) for x in parts], axis=axis)


def _expand_dims_arguments(d):
    x, count = d.array(), d.integer(0, 3)
    return call(x, d.distinct_axes(x.ndim + count, count) if count != 1 else d.axis(x.ndim + 1))


def _squeeze_arguments(d):
    x = d.array(shape=d.partner(d.small_shape(1)))
    ones = tuple(i - x.ndim * d.flag() for i, n in enumerate(x.shape) if n == 1 and d.flag())
    return call(x, axis=d.choice([ones, ones[0] if ones else None, None]))


def _moveaxis_arguments(d):
    x = d.array()
    count = d.integer(0, x.ndim)
    return call(x, d.distinct_axes(x.ndim, count), d.distinct_axes(x.ndim, count))


def _regrouped(d, shape):
    """Another shape of the same size."""
    extents = [1]
    for n in shape[:: d.choice([1, 1, -1])]:
        for factor in (2, n // 2) if n % 2 == 0 else (n,):
            if d.flag():
                extents.append(1)
            extents[-1] *= factor
    if d.flag():
        extents[d.axis(len(extents))] = -1
    return tuple(extents)


def _repeat_arguments(d):
    x = d.array()
    axis = d.maybe(d.axis(x.ndim)) if x.ndim else None
    shape = d.choice([(x.size if axis is None else x.shape[axis],), (1,), ()])
    counts = d.laid_out(d.rng().integers(0, 4, shape).astype(d.choice(INTEGERS[:4] + INTEGERS[5:])))
    return call(x, d.choice([counts, counts.tolist(), 2, 0, 1]), axis=axis)


def _roll_arguments(d):
    x = d.array(min_dims=1)
    axes = tuple(d.axis(x.ndim) for _ in range(d.integer(1, 3)))
    shifts = tuple(d.integer(-70, 70) for _ in axes)
    return call(x, d.choice([shifts, shifts[0]]), axis=d.choice([axes, axes[0], None]))


def _unstack_arguments(d):
    x = d.array(shape=d.small_shape(1))
    return call(x, axis=d.axis(x.ndim))


def _broadcast_arguments(d):
    shape = d.shape()
    return call(*[d.array(shape=d.partner(shape)) for _ in range(d.integer(0, 3))])


RECORDS = [
    Record("broadcast_arrays", _broadcast_arguments, view=True),
    Record("broadcast_to", lambda d: call(d.array(shape=d.partner(s := d.shape())), s), view=True),
    Record("concat", _concat_arguments, _joined(np.concat)),
    Record("stack", _stack_arguments, _joined(np.stack)),
    Record("unstack", _unstack_arguments, view=True),
    Record("expand_dims", _expand_dims_arguments, view=True),
    Record("squeeze", _squeeze_arguments, view=True),
    Record("flip", lambda d: call(x := d.array(), axis=d.axes(x.ndim)), view=True),
    Record("moveaxis", _moveaxis_arguments, view=True),
    Record(
        "permute_dims", lambda d: call(x := d.array(), d.distinct_axes(x.ndim, x.ndim)), view=True
    ),
    Record("matrix_transpose", lambda d: call(d.array(min_dims=2)), view=True),
    Record("reshape", lambda d: call(x := d.array(), _regrouped(d, x.shape)), view=None),
    Record("reshape", lambda d: call(x := d.array(), _regrouped(d, x.shape), copy=True)),
    Record("repeat", _repeat_arguments),
    Record("roll", _roll_arguments),
    Record("tile", lambda d: call(d.array(), d.partner(d.small_shape(0, 2)))),
    Record("tile", lambda d: call(d.array(shape=d.small_shape()), d.small_shape())),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.covers("broadcast_shapes")
@given(st.lists(st.lists(st.sampled_from([1, 3, 0, 2]), max_size=3).map(tuple), max_size=4))
def test_broadcast_shapes(shapes):
    assert outcome(xt.broadcast_shapes, *shapes) == outcome(np.broadcast_shapes, *shapes)


@given(data=st.data())
def test_reshape_is_a_view_whenever_numpys_is(data):
    d = Draw(data)
    values = np.arange(4 * 6 * 2 * 4).reshape(4, 6, 2, 4)
    key = tuple(d.choice([np.s_[:], np.s_[::-1], np.s_[::2], np.s_[:1]]) for _ in range(4))
    order = d.choice([(0, 1, 2, 3), d.distinct_axes(4, 4)])
    x, values = xt.permute_dims(make(values)[key], order), values[key].transpose(order)
    shape = _regrouped(d, x.shape)
    expected = values.reshape(shape)
    is_view = np.shares_memory(expected, values)
    assert_matches(xt.reshape(x, shape), expected)
    assert overlaps(xt.reshape(x, shape), x) == is_view
    assert (outcome(xt.reshape, x, shape, copy=False) is not ValueError) == is_view


VIEWS = {
    "slice": lambda xp, x: x[1:, ::-1],
    "new axis": lambda xp, x: x[None, ..., 0],
    "T": lambda xp, x: x.T[0],
    "mT": lambda xp, x: x.mT[0],
    "flip": lambda xp, x: xp.flip(x)[0],
    "reshape": lambda xp, x: xp.reshape(x, (1, 2, 3))[0, 1],
    "unstack": lambda xp, x: xp.unstack(x, axis=1)[2],
    "squeeze": lambda xp, x: xp.squeeze(x[:1], axis=0),
    "expand_dims": lambda xp, x: xp.expand_dims(x, 1)[1],
    "moveaxis": lambda xp, x: xp.moveaxis(x, 0, 1)[1],
    "real": lambda xp, x: xp.real(x),
    "imag": lambda xp, x: xp.imag(x),
    "iteration": lambda xp, x: next(iter(x)),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_write_to_a_view_reaches_its_base(name):
    expected = np.arange(6).reshape(2, 3) * (1 + 1j)
    x = make(expected)
    VIEWS[name](xt, x)[...] = -1
    VIEWS[name](np, expected)[...] = -1
    assert_matches(x, expected)


@pytest.mark.parametrize("name", VIEWS)
def test_views_of_a_broadcast_are_read_only(name):
    x = make([1j, 2, 3])
    with pytest.raises(ValueError, match="read-only"):
        VIEWS[name](xt, xt.broadcast_to(x, (2, 3)))[...] = -1
    assert_matches(x, np.array([1j, 2, 3]))


@pytest.mark.parametrize(
    "copy",
    [
        lambda x: x.copy(),
        lambda x: +x,
        lambda x: x[[0, 1]],
        lambda x: x[0, 0],
        lambda x: xt.reshape(x, -1),
        lambda x: xt.astype(x, x.dtype),
        lambda x: xt.tile(x, ()),
        lambda x: xt.roll(x, 0),
        lambda x: xt.concat([x]),
        lambda x: xt.clip(x),
        lambda x: xt.sum(x, axis=()),
        lambda x: xt.diff(x, n=0),
        lambda x: xt.full((2, 2), x),
        lambda x: xt.meshgrid(x[0], x[0])[0],
        lambda x: xt.linalg.matrix_power(x, 0),
        lambda x: xt.linalg.matrix_power(x, 1),
        lambda x: xt.linalg.inv(x + xt.eye(2)),
    ],
)
def test_copies_of_a_broadcast_are_writable(copy):
    x = make([1.0, 2.0])
    result = copy(xt.broadcast_to(x, (2, 2)))
    result[...] = 7
    assert (read(result) == 7).all()
    assert_matches(x, np.array([1.0, 2.0]))


def test_broadcast_arrays_leaves_an_input_of_full_shape_writable():
    x = xt.zeros((2, 3))
    same, grown = xt.broadcast_arrays(x, xt.zeros(3))
    same[...] = 1
    assert_matches(x, np.ones((2, 3)))
    with pytest.raises(ValueError, match="read-only"):
        grown[...] = 1


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x: x + x.T,
        lambda xp, x: xp.sum(x, axis=(0, 63)),
        lambda xp, x: xp.argmax(x, axis=63),
        lambda xp, x: xp.cumulative_sum(x, axis=63),
        lambda xp, x: xp.flip(x, axis=63),
        lambda xp, x: xp.roll(x, 1, axis=63),
        lambda xp, x: xp.repeat(x, 2, axis=0),
        lambda xp, x: xp.tile(x, (2,)),
        lambda xp, x: xp.concat([x, x], axis=63),
        lambda xp, x: xp.take(x, xp.asarray([1, 0]), axis=63),
        lambda xp, x: xp.nonzero(x),
        lambda xp, x: xp.vecdot(x, x),
        lambda xp, x: x @ x.mT,
    ],
)
def test_the_most_dimensions(function):
    values = np.arange(12).reshape(2, 3, *[1] * 61, 2)
    assert_matches(function(xt, make(values)), function(np, values))
