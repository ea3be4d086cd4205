"""Each op and cast gives eager's bits in a compiled loop, however its operands lie in memory.

All ops of a case are put off together, and share an operand, so that they fall into few loops.
"""

from functools import partial
from itertools import product

import numpy as np
import pytest
from arrays import DTYPES, is_floating, quiet, read, real_dtype, sample, special_values
from fusing import ALL, CONSTANT_EXPONENTS, OFF, OPS, fuse_mode, stored

import xtensor as xt
from xtensor import _native

pytestmark = pytest.mark.usefixtures("on_the_cpu")

# Longer than any vector, and a multiple of none.
ROW = 67
FLOAT8 = [xt.float8_e4m3fn, xt.float8_e4m3fnuz, xt.float8_e5m2, xt.float8_e5m2fnuz]

each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def operand_values(dtype):
    """Three arrays of whole rows. The first two have each pair of special values, then any."""
    special = special_values(dtype)
    pairs = [x.ravel() for x in np.meshgrid(special, special)]
    pairs.append(np.random.default_rng(0).permutation(pairs[0]))
    rest = 3 * ROW + -pairs[0].size % ROW
    return [
        np.concatenate([x, sample((rest,), dtype, seed=k)]).reshape(-1, ROW)
        for k, x in enumerate(pairs)
    ]


def laid_out(layout, values):
    return [[stored(x, layout) for x in values]]


def in_short_rows(values):
    return laid_out("padded", [x.reshape(ROW, -1)[:, :3] for x in values])


def shorter_than_a_vector(values):
    return laid_out("contiguous", [x[-1, :3] for x in values])


def broadcast(values):
    """A row against a column, which repeats one item along each row."""
    special = special_values(values[0].dtype)
    row, column = stored(np.resize(special, 2 * ROW)), stored(special[:, None])
    whole = stored(np.resize(values[2], (special.size, 2 * ROW)))
    return [[row, column, whole], [xt.broadcast_to(column, whole.shape), whole, row]]


def with_scalars(values):
    """Python's numbers on the right, and 0-d arrays on the left."""
    special = special_values(values[0].dtype)
    row, chosen = stored(np.resize(special, 2 * ROW)), special[:: special.size // 7 + 1]
    return [[row, x.item(), row[::-1]] for x in chosen] + [[stored(x), row, row] for x in chosen]


ACCESSES = {
    "contiguous": partial(laid_out, "contiguous"),
    "rows": partial(laid_out, "padded"),
    "strided": partial(laid_out, "stepped"),
    "short rows": in_short_rows,
    "short": shorter_than_a_vector,
    "broadcast": broadcast,
    "scalar": with_scalars,
}


def calls_of(operands):
    """Each op and cast that takes these operands, with those that it takes."""
    calls = {name: (op, operands[: len(op.operands)]) for name, op in OPS.items()}
    calls["where"] = OPS["where"], [operands[2] != 0, *operands[:2]]
    if np.dtype(operands[0].dtype).kind == "i":  # a negative exponent is an error
        calls["pow"] = OPS["pow"], [operands[0], operands[1] & 63]
    for exponent in CONSTANT_EXPONENTS:
        if is_floating(np.dtype(operands[0].dtype)) or exponent in (2, 3, 4):
            calls[f"** {exponent}"] = OPS["pow"], [operands[0], exponent]
    for part in "real", "imag":
        calls[part] = lambda z, part=part: getattr(z * 1, part) * 1, operands[:1]
    for dtype in DTYPES + FLOAT8:
        calls[f"to {dtype}"] = partial(_native.astype, dtype=dtype), operands[:1]
    return {name: call for name, call in calls.items() if is_defined(*call)}


def is_defined(function, operands):
    try:
        function(*operands)
    except TypeError:
        return False
    return True


def nans_meet(operands):
    """Where an op may pass on either of two NaNs. One on complex numbers can make the second."""
    values = [read(x) if isinstance(x, xt.Array) else np.asarray(x) for x in operands]
    with quiet():
        return sum((x != x) * (1 + (x.dtype.kind == "c")) for x in values) > 1


def assert_same_bits(fused, eager, operands, name):
    assert (fused.dtype, fused.shape, fused.strides) == (eager.dtype, eager.shape, eager.strides)
    actual, expected = (np.ascontiguousarray(read(x)) for x in (fused, eager))
    if actual.tobytes() == expected.tobytes():
        return
    parts = (x[..., None].view(real_dtype(x.dtype)) for x in (actual, expected))
    own, other = parts
    same = own.view(f"u{own.itemsize}") == other.view(f"u{own.itemsize}")
    if is_floating(own.dtype):
        with quiet():
            same |= (own != own) & (other != other) & nans_meet(operands)[..., None]
    for at in map(tuple, np.argwhere(~same.all(axis=-1))):
        given = [read(xt.broadcast_to(xt.asarray(x), actual.shape))[at] for x in operands]
        bits = actual[at].tobytes()[::-1].hex(), expected[at].tobytes()[::-1].hex()
        pytest.fail(f"{name} of {given} is {actual[at]!r}, and eagerly {expected[at]!r}: {bits}")


def check_calls(calls):
    with fuse_mode(ALL):
        results = {name: function(*operands) for name, (function, operands) in calls.items()}
        assert sum(map(_native.is_pending, results.values())) > len(results) / 2
        _native.flush_all()
    for name, (function, operands) in calls.items():
        assert_same_bits(results[name], function(*operands), operands, name)


@each_dtype
@pytest.mark.parametrize("access", ACCESSES)
def test_every_op_and_cast(access, dtype):
    for operands in ACCESSES[access](operand_values(dtype)):
        check_calls(calls_of(operands))


@each_dtype
@pytest.mark.parametrize("layout", ["padded", "stepped"])
def test_every_op_in_place(layout, dtype):
    values = operand_values(dtype)
    operands = [stored(x) for x in values]
    calls = {
        name: (op, given)
        for name, (op, given) in calls_of(operands).items()
        if op in OPS.values() and op(*given).dtype == dtype
    }
    results = {}
    for mode in OFF, ALL:
        results[mode] = stored(np.stack([values[0]] * len(calls)), layout)
        with fuse_mode(mode):
            for target, (op, given) in zip(xt.unstack(results[mode]), calls.values(), strict=True):
                op(*[target if x is operands[0] else x for x in given], out=target)
            assert _native.is_pending(results[mode]) == (mode == ALL)
            _native.flush_all()
    for k, (name, (_, given)) in enumerate(calls.items()):
        assert_same_bits(results[ALL][k, ...], results[OFF][k, ...], given, name)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "bool", "complex64"])
def test_operands_of_two_dtypes(dtype):
    a = stored(np.resize(special_values(np.dtype(dtype)), 2 * ROW))
    others = [stored(special_values(other)[:, None]) for other in DTYPES]
    check_calls({f"{op} {b.dtype}": (OPS[op], [a, b]) for b in others for op in ("add", "less")})


INNER = {
    "-a": lambda a: -a,
    "abs(a)": abs,
    "a * -1": lambda a: a * -1,
    "0 - a": lambda a: 0 - a,
    "a + 0": lambda a: a + 0,
    "narrowed": lambda a: a.astype(xt.float32).astype(a.dtype),
    "a * a": lambda a: a * a,
    "sign(a)": xt.sign,
}


@pytest.mark.parametrize("dtype", [np.dtype("float64"), np.dtype("float32")], ids=str)
def test_no_two_ops_are_contracted_or_rewritten(dtype):
    a, b, _ = map(stored, operand_values(dtype))
    outer = "add", "subtract", "multiply", "divide", "maximum"

    def chain(first, second, step, a, b):
        return OPS[second](*[INNER[first](a), b][::step])

    check_calls({x: (partial(chain, *x), [a, b]) for x in product(INNER, outer, (1, -1))})


def test_bools_of_other_bytes_than_0_and_1():
    bytes_ = np.resize(np.array([0, 1, 2, 128, 255], np.uint8), (3, ROW))
    check_calls(calls_of([stored(x).view(bool) for x in bytes_]))
