"""What a table of values cannot show of creation, shapes and indexing: bits, memory and errors."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from numpy.exceptions import AxisError, ComplexWarning

import xtensor as xt
import xtensor.numpy as xnp
from xtensor import _native
from xtensor._numpy import calls

CUBE = np.arange(60.0).reshape(3, 4, 5)


def on_device(values, axes=None):
    return xt.asarray(values, copy=True).transpose(axes or range(values.ndim))


@pytest.mark.parametrize(
    "make",
    [
        lambda xp: xp.arange(0.3, 7, 0.1),
        lambda xp: xp.arange(-0.0, -9, -0.001),
        lambda xp: xp.arange(1, 9, 0.001, dtype="f4"),
        lambda xp: xp.arange(0.1, 3, 0.1, dtype="f2"),
        lambda xp: xp.arange(-7, 3 * 4096 * 5, 5),
        lambda xp: xp.arange(2 * 4096),
        lambda xp: xp.arange(5000, dtype="i1"),
        lambda xp: xp.arange(2**62, 2**62 + 5),
        lambda xp: xp.linspace(0.1, 7.3, 9001),
        lambda xp: xp.linspace(0, 5e-324 * 4, 11),
        lambda xp: xp.linspace([0, 1], [5e-324 * 4, 2.3], 11),
        lambda xp: xp.linspace(np.float32(0.1), 7, 50),
        lambda xp: xp.linspace(7 + 3j, 6j, 10),
        lambda xp: xp.mgrid[0.1:7.3:30j],
    ],
)
def test_ranges_have_numpys_bits(make):
    assert make(xnp).to_numpy().tobytes() == make(np).tobytes()


@pytest.mark.usefixtures("on_the_cpu")
def test_logarithmic_ranges_meet_whole_powers():
    assert xnp.logspace(-20, 20, 41).tolist() == [float(f"1e{i}") for i in range(-20, 21)]
    assert xnp.geomspace(1, 10**9, 10, dtype=int).tolist() == [10**i for i in range(10)]


def test_a_range_is_its_own_memory():
    xnp.arange(5)[...] = 9
    assert xnp.arange(5).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
@pytest.mark.parametrize(
    "make",
    [
        lambda xp, x: xp.zeros_like(x),
        lambda xp, x: xp.ones_like(x, order="A"),
        lambda xp, x: xp.full_like(x, [1], shape=(2, 2, 2)),
        lambda xp, x: xp.empty_like(x, order="A", shape=(2, 2)),
        lambda xp, x: xp.zeros(x.shape, order="F"),
        lambda xp, x: xp.concatenate([x, x], 1),
        lambda xp, x: xp.roll(x, 1, 0),
        lambda xp, x: xp.pad(x, 1),
        lambda xp, x: xp.insert(x, 1, 0, 1),
        lambda xp, x: xp.delete(x, 0, 1),
        lambda xp, x: xp.delete(x, slice(0, None, 3), 1),
    ],
)
def test_the_order_in_memory_is_numpys(make, axes):
    ours, theirs = make(xnp, on_device(CUBE, axes)), make(np, CUBE.transpose(axes))
    assert ours.strides == theirs.strides


def test_windows_are_read_only_unless_asked():
    windows, x = calls.NATIVE[np.lib.stride_tricks.sliding_window_view], xt.zeros(2)
    assert _native.is_readonly(windows(x, 1))
    windows(x, 1, writeable=True)[1] = 3
    assert x.tolist() == [0, 3]


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_orders_that_follow_memory(axes):
    x, values = on_device(CUBE, axes), CUBE.transpose(axes)
    assert xnp.isfortran(x) == np.isfortran(values)
    assert xnp.reshape(x, (6, 10), "A").tolist() == np.reshape(values, (6, 10), "A").tolist()
    for order in "AK":
        assert xnp.ravel(x, order).tolist() == np.ravel(values, order).tolist()


def test_ravel_in_memory_order_leaves_a_broadcast_axis_in_place():
    x = xnp.broadcast_to(xnp.arange(3), (2, 3))
    assert xnp.ravel(x, "K").tolist() == [0, 1, 2, 0, 1, 2]


@pytest.mark.parametrize(
    "make",
    [
        lambda xp, x: xp.reshape(x, (3, 2)),
        lambda xp, x: xp.reshape(x.T, 6, "F"),
        lambda xp, x: xp.reshape(x, 6, copy=True),
        lambda xp, x: xp.ravel(x.T, "K"),
        lambda xp, x: xp.ravel(x[:, 0]),
        lambda xp, x: xp.rot90(x),
        lambda xp, x: xp.atleast_3d(x),
        lambda xp, x: xp.broadcast_to(x, x.shape),
        lambda xp, x: xp.diagonal(x),
        lambda xp, x: xp.diag(x),
        lambda xp, x: xp.split(x, 2)[1],
        lambda xp, x: xp.trim_zeros(x),
        lambda xp, x: xp.meshgrid(x, sparse=True, copy=False)[0],
        lambda xp, x: xp.meshgrid(x)[0],
        lambda xp, x: xp.roll(x, 0),
        lambda xp, x: xp.roll(x, (), ()),
        lambda xp, x: xp.tile(x, 1),
        lambda xp, x: xp.repeat(x, 1),
        lambda xp, x: xp.resize(x, 4),
        lambda xp, x: xp.resize(x[0, :1], 4),
        lambda xp, x: xp.concatenate([x]),
        lambda xp, x: xp.block(x),
        lambda xp, x: xp.delete(x, []),
        lambda xp, x: xp.pad(x, 0),
        lambda xp, x: xp.r_[x],
    ],
)
def test_views_copies_and_read_only_flags_are_numpys(make):
    x, values = on_device(CUBE[0, :2, :3]), CUBE[0, :2, :3].copy()
    ours, theirs = make(xnp, x), make(np, values)
    assert xnp.shares_memory(ours, x) == np.shares_memory(theirs, values)
    assert _native.is_readonly(ours) != theirs.flags.writeable


@pytest.mark.parametrize(
    "make",
    [xnp.atleast_1d, xnp.ravel, lambda x: xnp.reshape(x, 1), lambda x: xnp.expand_dims(x, 0)],
)
def test_a_scalar_cannot_be_changed_through_a_view(make):
    scalar = xt.sum(xt.ones(2))
    make(scalar)[0] = 7
    assert scalar.item() == 2


@pytest.mark.parametrize(
    ("error", "use"),
    [
        (ValueError, lambda xp, x: xp.zeros(2, order="K")),
        (OverflowError, lambda xp, x: xp.full(2, 300, "i1")),
        (ZeroDivisionError, lambda xp, x: xp.arange(0, 3, 0)),
        (ValueError, lambda xp, x: xp.arange(0, np.inf)),
        (TypeError, lambda xp, x: xp.arange(start=3)),
        (TypeError, lambda xp, x: xp.arange(3, dtype=bool)),
        (ValueError, lambda xp, x: xp.linspace(0, 1, -1)),
        (ValueError, lambda xp, x: xp.geomspace(0, 1)),
        (ValueError, lambda xp, x: xp.reshape(x.T, 6, copy=False)),
        (ValueError, lambda xp, x: xp.rot90(x, axes=(0, -2))),
        (AxisError, lambda xp, x: xp.rollaxis(x, 0, 3)),
        (ValueError, lambda xp, x: xp.repeat(x, [1, -1], 0)),
        (TypeError, lambda xp, x: xp.repeat(x, x[0], 1)),
        (TypeError, lambda xp, x: xp.stack(row for row in x)),
        (TypeError, lambda xp, x: xp.concatenate([x, x], dtype=int)),
        (ValueError, lambda xp, x: xp.concatenate([x[:, ::2], x], 0)),
        (ValueError, lambda xp, x: xp.block([[x, x], [x]])),
        (ValueError, lambda xp, x: xp.block([[x], x])),
        (ValueError, lambda xp, x: xp.split(x, 2, 1)),
        (IndexError, lambda xp, x: xp.insert(x, 7, 1)),
        (IndexError, lambda xp, x: xp.delete(x, [1.0, 2.0])),
        (ValueError, lambda xp, x: xp.pad(x, 1, "edge", constant_values=1)),
        (TypeError, lambda xp, x: xp.pad(x, 1.0)),
        (IndexError, lambda xp, x: xp.take(x, [6])),
        (ValueError, lambda xp, x: xp.take(x, [0], mode="other")),
        (IndexError, lambda xp, x: xp.put(x, [0, 6], 9)),
        (IndexError, lambda xp, x: xp.put(x.T, [0, -7], 9)),
        (ValueError, lambda xp, x: xp.putmask(x, [True], 9)),
        (ValueError, lambda xp, x: xp.place(x, x > 1, [])),
        (TypeError, lambda xp, x: xp.putmask(x, x > 1, x * 1j)),
        (ValueError, lambda xp, x: xp.unravel_index([0, 6], x.shape)),
        (ValueError, lambda xp, x: xp.ravel_multi_index((0, -1), x.shape)),
    ],
)
def test_errors_have_numpys_type_and_write_nothing(error, use):
    values = CUBE[0, :2, :3]
    for xp, x in (np, values.copy()), (xnp, on_device(values)):
        with pytest.raises(error):
            use(xp, x)
    assert x.tolist() == values.tolist()


def test_a_complex_fill_value_loses_its_imaginary_part_with_a_warning():
    with pytest.warns(ComplexWarning):
        assert xnp.full_like(xt.ones(2), np.complex64(2 + 1j)).tolist() == [2, 2]


def test_float8_is_moved_without_numpy():
    x, before = xt.asarray(CUBE[0].astype(ml_dtypes.float8_e4m3fn)), calls.counts.copy()
    moved = xnp.vstack([x, x]), xnp.pad(x, 1), xnp.take(x, [1]), xnp.tril(x), xnp.zeros_like(x)
    assert {y.dtype for y in moved} == {x.dtype}
    assert calls.counts == before


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_what_arrays_cannot_hold_is_left_to_numpy():
    x = xt.asarray([[1, 2], [3, 4]])
    assert xnp.zeros(2, "U1").tolist() == ["", ""]
    assert xnp.full(1, None).tolist() == [None]
    assert xnp.append(x[0], "a").tolist() == ["1", "2", "a"]
    assert xnp.r_[x[0], ["a"]].tolist() == ["1", "2", "a"]
    assert type(xnp.r_["c", x[0]]) is np.matrix
    assert xnp.pad(x[0], 1, lambda line, *_: line.fill(7)).tolist() == [7] * 4
    assert xnp.apply_along_axis(lambda row: str(row.tolist()), 1, x)[1] == "[3, 4]"


def test_questions_export_nothing_and_take_tracked_arrays():
    x = xt.zeros((2, 3))
    x.requires_grad = True
    assert (xnp.shape([x, x]), xnp.ndim([[x]]), xnp.size(x, (0, 1))) == ((2, 2, 3), 4, 6)
    assert xnp.result_type(x, 1j) == np.complex128 and xnp.common_type(x) is np.float64
    assert xnp.isrealobj([x]) and xnp.isfortran(x.T) and xnp.can_cast(x, complex)
    assert xnp.isscalar(x[0, 0]) and not xnp.iterable(x[0, 0])
    assert xnp.may_share_memory(x[:, 0], x[:, 1]) and not xnp.shares_memory(x[:, 0], x[:, 1])
    assert not _native.is_shared(x)


def test_questions_leave_deferred_work_waiting():
    x = xt.ones(2**17)
    with xt.fuse():
        y = x + 1
        assert (xnp.shape(y), xnp.iscomplexobj(y), xnp.result_type(y)) == (x.shape, False, x.dtype)
        assert not xnp.may_share_memory(x, y)
        assert _native.is_pending(y)
        assert xnp.shares_memory(y, y[1:])


def test_new_arrays_are_made_where_their_operands_or_options_say():
    x = xt.ones(2)
    with xt.defaults(device="cpu", dtype=xt.float32):
        made = [
            xnp.zeros(2, device=x.device),
            xnp.arange(0.5, like=x),
            xnp.full(2, x),
            xnp.ones_like(x),
            xnp.linspace(x, 2, 3),
            xnp.r_[0, x, :2],
        ]
    assert {(y.device, y.dtype) for y in made} == {(x.device, np.dtype(float))}


def test_subscripts_that_broadcast_to_nothing_are_not_checked():
    assert xnp.ravel_multi_index(([-1], xnp.zeros(0, int)), (3, 2)).shape == (0,)
