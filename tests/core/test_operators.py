"""Operators, `out=`, and writes that overlap their inputs."""

import operator
from dataclasses import replace

import numpy as np
import pytest
from arrays import BOOL, DTYPES, LAYOUTS, Near, assert_matches, make, quiet, read, sample
from elementwise_ops import BY_NAME, accepted, draw_operands, every_op, floor_divide_as_python
from hypothesis import given
from hypothesis import strategies as st
from records import Draw, call, compare, for_numpy, for_xtensor, outcome

import xtensor as xt

ARITHMETIC = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "pow"},
    **{"floordiv": "floor_divide", "mod": "remainder", "xor": "bitwise_xor"},
    **{"and": "bitwise_and", "or": "bitwise_or"},
    **{"lshift": "bitwise_left_shift", "rshift": "bitwise_right_shift"},
}
OPERATORS = {
    **ARITHMETIC,
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"},
    **{"ge": "greater_equal", "neg": "negative", "pos": "positive", "abs": "abs"},
    "invert": "bitwise_invert",
}


def _may_hold(out, result):
    """NumPy's rule of "same_kind" casting, with bfloat16 as a float."""
    kinds = [{"V": "f"}.get(dtype.kind, dtype.kind) for dtype in (result, out)]
    return "buifc".index(kinds[0]) <= "buifc".index(kinds[1])


def _oracle(name, left):
    """With NumPy's array or scalar on the left, an operator calls NumPy's ufunc."""
    if name == "floor_divide" and isinstance(left, np.ndarray | np.generic):
        return replace(BY_NAME[name], values=floor_divide_as_python)
    return BY_NAME[name]


@pytest.mark.parametrize("symbol", OPERATORS)
@given(data=st.data())
def test_operators_and_their_reflections(symbol, data):
    d, op = Draw(data), BY_NAME[OPERATORS[symbol]]
    operands = draw_operands(op, d)[:: d.choice([1, -1])]
    compare(getattr(operator, f"__{symbol}__"), _oracle(op.name, operands[0]), call(*operands))


@pytest.mark.parametrize("symbol", ARITHMETIC)
@given(data=st.data())
def test_in_place_operators(symbol, data):
    d, op = Draw(data), BY_NAME[ARITHMETIC[symbol]]
    operands = draw_operands(op, d, d.array(accepted(op), writable=True))
    x, y = for_xtensor(operands)
    in_place = getattr(operator, f"__i{symbol}__")
    expected = outcome(op, *for_numpy(operands))
    if isinstance(expected, type) or not _may_hold(x.dtype, np.dtype(expected.dtype)):
        with pytest.raises((TypeError, expected) if isinstance(expected, type) else TypeError):
            in_place(x, y)
        assert_matches(x, operands[0].values)
        return
    result = getattr(xt, op.name)(x, y)
    assert_matches(result, expected)
    assert in_place(x, y) is x
    with quiet():
        assert_matches(x, read(result).astype(x.dtype), operands)


@given(data=st.data())
def test_divmod(data):
    d, rest = Draw(data), BY_NAME["remainder"]
    operands = draw_operands(rest, d)[:: d.choice([1, -1])]
    quotient = _oracle("floor_divide", operands[0])
    compare(divmod, lambda x, y: (quotient(x, y), rest(x, y)), call(*operands))


@every_op
def test_out_receives_the_result(op):
    function = getattr(xt, op.name)
    for i, dtype in enumerate(accepted(op)[::3]):
        values = [(np.arange(70) % 5 + k).astype(dtype) for k in range(1, op.ufunc.nin + 1)]
        operands = list(map(make, values))
        result = function(*operands)
        with quiet():
            assert_matches(result, op(*values))
        for j, target in enumerate([result.dtype, *DTYPES[i % 3 :: 3]]):
            out = make(np.zeros((2, 70), target), LAYOUTS[(i + j) % len(LAYOUTS)])
            if _may_hold(target, result.dtype):
                assert function(*operands, out=out) is out
                with quiet():
                    expected = np.broadcast_to(read(result).astype(target), out.shape)
                assert_matches(out, expected, (dtype, target))
            else:
                with pytest.raises(TypeError, match=str(target)):
                    function(*operands, out=out)
                assert not read(out).any()


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("clip", ([1.0, 5.0, 9.0], 2, 6)),
        ("clip", ([1.0, 5.0, 9.0], None, 6)),
        ("clip", ([1.0, 5.0, 9.0], 2, None)),
        ("clip", ([1.0, 5.0, 9.0], None, None)),
        ("where", ([True, False, True], [1.0, 2.0, 3.0], 7)),
        ("real", ([1 + 2j, 3j, 4],)),
        ("imag", ([1 + 2j, 3j, 4],)),
        ("imag", ([1.0, 2.0, 3.0],)),
    ],
)
def test_out_of_the_functions_that_are_not_ufuncs(name, args):
    out = make(np.full(3, -1, np.float32), "stepped")
    assert getattr(xt, name)(make(args[0]), *args[1:], out=out) is out
    assert_matches(out, getattr(np, name)(np.array(args[0]), *args[1:]).astype(np.float32))


def _window(d, side, length):
    """A function that takes a `length` by `length` view of a `side` by `side` array."""

    def cut():
        step = d.choice([1, 1, -1, 2])
        start = d.integer(0, min(2, side - length * abs(step)))
        return slice(start, start + length * abs(step), abs(step)), slice(
            None, None, step // abs(step)
        )

    (rows, row_order), (columns, column_order), swap = cut(), cut(), d.flag()
    return lambda x: (x.T if swap else x)[rows, columns][row_order, column_order]


@pytest.mark.parametrize("write", ["assign", "in place", "out", "row", "where", "scatter", "mask"])
@given(data=st.data())
def test_a_write_acts_as_if_its_inputs_were_copied_first(write, data):
    d = Draw(data)
    length = d.choice([2, 3, 17, 70, 190])
    expected = sample((2 * length + 1,) * 2, d.choice(["int8", "float32", "int64"]), "tame")
    x = make(expected)
    windows = [_window(d, len(expected), length) for _ in range(3)]
    order = d.rng().permutation(length)
    for xp, base in (xt, x), (np, expected):
        out, a, b = (window(base) for window in windows)
        if xp is np:
            a, b = a.copy(), b.copy()
        if write == "assign":
            out[...] = a
        elif write == "in place":
            out -= a
        elif write == "out":
            xp.subtract(a, b, out=out)
        elif write == "row":
            xp.subtract(a[0], b[:, :1], out=out)
        elif write == "where" and xp is xt:
            xt.where(a, b, a, out=out)
        elif write == "where":
            out[...] = np.where(a, b, a)
        elif write == "scatter":
            out[order] = a
        else:
            out[xp.ones(length, dtype=BOOL)] = a
    assert_matches(x, expected)


def test_overlap_is_found_between_two_imports_of_one_buffer():
    memory = np.arange(1000)
    later, earlier = xt.asarray(memory[1:], device="cpu"), xt.asarray(memory[:-1], device="cpu")
    later += earlier
    assert_matches(later, np.arange(1, 1000) + np.arange(999))


def test_overlap_is_found_between_a_complex_array_and_its_parts():
    values = sample((300,), complex, "tame")
    z = make(values)
    z *= xt.real(z)[::-1]
    assert_matches(z, Near(values * values.real[::-1], complex, 1))
    z = make(values)
    z[...] = xt.imag(z)
    assert_matches(z, values.imag.astype(complex))


def test_an_array_may_be_its_own_index_or_mask():
    order = np.random.default_rng(0).permutation(500)
    x = make(order)
    x[x] = xt.arange(500)
    assert_matches(x, np.argsort(order))
    flags = np.arange(500) < 300
    mask = make(flags)
    mask[mask[::-1]] = False
    assert_matches(mask, flags & ~flags[::-1])


def test_elements_swap():
    x = make([1, 2])
    x[0], x[1] = x[1], x[0]
    assert_matches(x, np.array([2, 1]))


@pytest.mark.parametrize("other", [None, "1", object(), {1: 2}])
def test_operators_leave_unknown_operands_to_python(other):
    x = make([1.0])
    assert x.__add__(other) is NotImplemented
    with pytest.raises(TypeError):
        x -= other
