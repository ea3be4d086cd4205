"""The Array as a Python object, and the dtype objects."""

import copy
import inspect
import operator
import pickle
import weakref

import numpy as np
import pytest

import xtensor as xt
from xtensor import _native


@pytest.fixture
def x():
    return xt.reshape(xt.arange(6, dtype=xt.int16), (2, 3))


def test_attributes(x):
    view = x[:, ::-2]
    assert (view.shape, view.ndim, view.size, view.strides) == ((2, 2), 2, 4, (6, -4))
    assert (view.itemsize, view.nbytes, view.data_ptr - x.data_ptr) == (2, 8, 4)
    assert x.is_contiguous and not view.is_contiguous
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is xt
    with pytest.raises(ValueError, match="1999"):
        x.__array_namespace__(api_version="1999.12")


def test_as_a_sequence(x):
    assert len(x) == 2 and [row.tolist() for row in x] == [[0, 1, 2], [3, 4, 5]]
    assert [int(item) for item in reversed(x[0])] == [2, 1, 0]
    assert 4 in x and 9 not in x and None not in x
    for function in len, iter:
        with pytest.raises(TypeError, match="0-d"):
            function(x[0, 0])
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)
    with pytest.raises(ValueError, match="deleted"):
        del x[0]


def test_elements_swap(x):
    x[0, 0], x[1, 2] = x[1, 2], x[0, 0]
    assert x.tolist() == [[5, 1, 2], [3, 4, 0]]


def test_python_scalars(x):
    assert [f(x[1, 1]) for f in (int, float, complex, operator.index, bool)] == [4, 4, 4, 4, True]
    assert round(xt.asarray(2.26), 1) == 2.3
    assert xt.asarray(2**64 - 1).item() == 2**64 - 1
    for function in int, float, complex, operator.index:
        with pytest.raises(TypeError, match=r"\(2, 3\)"):
            function(x)
    for function in bool, xt.Array.item:
        with pytest.raises(ValueError, match=r"\(2, 3\)"):
            function(x)
    with pytest.raises(TypeError, match="float64"):
        operator.index(xt.asarray(1.0))
    with pytest.raises(TypeError, match="complex"):
        float(xt.asarray(1j))


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: xt.asarray(1.5), "Array(1.5, dtype=float64)"),
        (lambda: xt.asarray([True]), "Array([ True], dtype=bool)"),
        (lambda: xt.eye(2, dtype=xt.int8), "Array([[1, 0],\n       [0, 1]], dtype=int8)"),
        (lambda: xt.zeros((0, 3)), "Array([], shape=(0, 3), dtype=float64)"),
        (lambda: xt.asarray([0.5], dtype=xt.bfloat16), "Array([0.5], dtype=bfloat16)"),
        (
            lambda: xt.broadcast_to(xt.asarray(7), 10**15),
            "Array([7, 7, 7, ..., 7, 7, 7], shape=(1000000000000000,), dtype=int64)",
        ),
    ],
)
def test_repr(make, text):
    assert repr(make()) == text


def test_str_and_format(x):
    assert str(x[0]) == f"{x[0]}" == "[0 1 2]"
    assert f"{xt.asarray(2 / 3):.2f} {x[1, 1]:03d}" == "0.67 004"
    with pytest.raises(TypeError, match="0-d"):
        format(x, "d")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, xt.Array.copy])
def test_copies_are_independent_and_writable(x, duplicate):
    twin = duplicate(xt.broadcast_to(x[0], (2, 3)))
    twin += 1
    assert (twin.tolist(), x[0].tolist()) == ([[1, 2, 3]] * 2, [0, 1, 2])


def test_subclasses(x):
    class Named(xt.Array):
        def __init__(self, data, name):
            self.name = name

    named = Named(x, name="weights")
    named += 1
    assert type(named) is Named and type(named + named) is xt.Array
    assert (named.name, x[0, 0].item()) == ("weights", 1)
    assert repr(named).startswith("Named([[1, 2, 3],")


def test_a_views_base_is_the_root():
    root = view = xt.zeros(3)
    for _ in range(200_000):
        view = view[:]
    alive = weakref.ref(root)
    assert _native.root(view) is root
    del root, view
    assert alive() is None


def test_unknown_operands_get_their_own_turn(x):
    class Other:
        def __radd__(self, other):
            return "reflected"

    assert x + Other() == "reflected"
    assert operator.eq(x, None) is False
    with pytest.raises(TypeError, match="str"):
        x - "text"


def test_methods_have_signatures(x):
    methods = [name for name, value in vars(xt.Array).items() if callable(value)]
    methods = [name for name in methods if not inspect.isdatadescriptor(vars(xt.Array)[name])]
    assert len(methods) > 60
    for name in methods:
        inspect.signature(getattr(x, name))
    assert "max_version" in inspect.signature(x.__dlpack__).parameters


@pytest.mark.parametrize("name", [*xt.__array_namespace_info__().dtypes(), "float16", "bfloat16"])
def test_dtypes_serve_as_numpy_dtypes(name):
    dtype = getattr(xt, name)
    real = xt.zeros(1, dtype=dtype).dtype
    assert isinstance(dtype, np.dtype) and issubclass(type(real), np.dtype)
    assert dtype == real and real == dtype and not dtype != real and {dtype: 1}[real]  # noqa: SIM202
    assert (dtype.name, str(dtype), dtype.itemsize) == (name, name, real.itemsize)
    assert np.zeros(1, dtype).dtype == np.result_type(dtype) == xt.result_type(dtype) == real
    assert pickle.loads(pickle.dumps(dtype)) == copy.deepcopy(dtype) == real
    assert dtype not in (None, xt.int8 if name == "bool" else xt.bool)


def test_devices():
    cpu = xt.Device("cpu")
    assert cpu == "cpu" and {cpu: 1}["cpu"] and repr(cpu) == "Device('cpu')"
    assert pickle.loads(pickle.dumps(cpu)) is xt.Device(cpu) is cpu
    assert cpu in xt.__array_namespace_info__().devices()
    with pytest.raises(TypeError, match="int"):
        xt.Device(0)
