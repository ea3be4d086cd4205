"""Arguments for any public function: mostly what its signature asks for, and some that are not."""

import math
import typing
from collections import deque
from fractions import Fraction

import numpy as np
from arrays import DTYPES, LAYOUTS, make, sample

import xtensor as xt
from xtensor import nn

EXTREME_INTEGERS = [
    *(-1, -2, -5, 0, 5, 63, 64, 65, -65, 255, 256, 2**32, 2**32 + 1, 2**40, 10**400),
    *(sign * 2**bits + step for sign in (1, -1) for bits in (31, 62, 63, 64) for step in (-1, 0)),
]
EXTREME_FLOATS = [math.nan, math.inf, -math.inf, -0.0, 5e-324, 1.7e308, -1.7e308, 1e19, -1.5, 1j]
BAD_SHAPES = [
    *((), (-1,), (-1, -1), (0, 0), (2**40,), (2**31, 2**31), (2**32, 2**32), (2**63 - 1, 2)),
    *((0, 2**40), (2**40, 0), (0, 2**62, 2**62), (1,) * 64, (1,) * 65, (1.0, 2), (None,), ((1,),)),
    *((2, 2, 5, 5581, 8681, 49477, 384773), (0, -(2**63)), range(2**60), (True, 1)),
]
# Only empty arrays are huge here, as a pass over a huge broadcast rightly takes for ever.
ODD_SHAPES = [(), (0,), (0, 0), (2, 0), (0, 2**40), (2**40, 0), (0, 2**20, 2**20), (0, 1, 3, 2**40)]
ODD_SHAPES += [(1,) * 64, (1,) * 62 + (2, 2), (2**40, 0, 0), (1, 1, 0, 3)]
SHAPES = [(3,), (3,), (3, 3), (3, 3), (2, 3), (2, 3, 3), (2, 3, 3, 3), (3, 3, 3, 3), (1,), (70,)]
ALL_DTYPES = [*DTYPES, xt.float8_e4m3fn]


class Unwilling:
    """Has the protocols of a number, a sequence and an array, and refuses each."""

    def _refuse(self, *args, **options):
        raise ValueError("unwilling")

    __index__ = __float__ = __bool__ = __len__ = __getitem__ = __array__ = _refuse


def containing_itself(*first):
    items = list(first)
    items += [items, items]
    return items


def nested(depth, width=1, leaf=1.0):
    """Lists that spell `width**depth` leaves, and take next to no memory."""
    for _ in range(depth):
        leaf = [leaf] * width
    return leaf


_WRONG_TYPES = [
    *(None, ..., True, "", "x", "cpu", "float32", "\0\ud800", b"bytes", {}, {"a": 1}, {1}),
    *([], [[]], [[1], [1, 2]], [None], ["a"], [2**64, -1], slice(2), Fraction(1, 3), int, len),
    *(object(), Unwilling(), deque([1, 2]), np.dtype("O"), np.dtype("i1,f8"), np.dtype(">f8")),
    *(np.array(["a"]), np.array([None]), np.ones(3, ">f4"), np.ones(3, np.longdouble)),
    *(np.datetime64(1, "s"), np.uint64(2**64 - 1), np.int8(-128), np.float16(2), np.True_),
    *(np.ma.array([1.0, 2, 3], mask=[0, 1, 0]), nested(65)),
    *(containing_itself(), containing_itself(1.0), containing_itself(xt.ones(3, device="cpu"))),
]


class Arguments:
    """Draws the values of one call, and remembers what its arrays held."""

    def __init__(self, rng):
        self.rng, self.arrays = rng, []
        self.shape, self.dtype = rng.choice(SHAPES), rng.choice([*ALL_DTYPES, *DTYPES[:2] * 12])
        self.badness = rng.choice([0.1, 0.25, 0.5])

    def array(self, shape=None, dtype=None, kinds=("tame", "tame", "wild", "ties")):
        rng = self.rng
        shape, dtype = self.shape if shape is None else shape, dtype or self.dtype
        if 0 in shape or len(shape) > 32:
            x = xt.ones(shape, dtype=dtype)
        else:
            values = sample(shape, dtype, rng.choice(kinds), rng.randrange(100))
            x = make(values, rng.choice(LAYOUTS))
        if x.dtype.kind in "fc" and x.itemsize > 1 and rng.random() < 0.2:
            x = xt.autograd.variable(x)
        self.arrays.append((x, x.tobytes()))
        return x

    def bad(self, hint=""):
        rng = self.rng
        integer = lambda: rng.choice(EXTREME_INTEGERS)  # noqa: E731
        numbers = [integer, integer, lambda: rng.choice(EXTREME_FLOATS)]
        shapes = [lambda: rng.choice(BAD_SHAPES), lambda: (rng.choice([0, 1, -1]), integer())]
        arrays = [
            lambda: self.array(rng.choice(ODD_SHAPES)),
            lambda: self.array(rng.choice(SHAPES), rng.choice(ALL_DTYPES)),
            lambda: xt.broadcast_to(self.array(()), self.shape),
        ]
        # A message that showed one of these would never end, so they go only where data go.
        if "ndarray" in hint and "Sequence" in hint and rng.random() < 0.03:
            return rng.choice([nested(60, 2), nested(10_000)])
        near = arrays if "Array" in hint else numbers + shapes * ("Sequence" in hint)
        wrong = [lambda: rng.choice(_WRONG_TYPES)] * 6
        return rng.choice(rng.choice([near, numbers + shapes + arrays + wrong]))()

    def draw(self, name, annotation):
        if self.rng.random() < self.badness:
            return self.bad(str(annotation))
        return self.plausible(name, annotation)

    def key(self):
        rng = self.rng

        def bound():
            return rng.choice([None, None, 1, -1, 2, rng.choice(EXTREME_INTEGERS)])

        items = [
            lambda: rng.choice([0, 1, -1, None, ..., [0, 1], [[0], [-1]], True]),
            lambda: slice(bound(), bound(), bound()),
            lambda: self.array(self.shape[: rng.randrange(3)], rng.choice(["bool", "i8", "u8"])),
            self.bad,
        ]
        key = tuple(rng.choice(items)() for _ in range(rng.randrange(4)))
        return key[0] if len(key) == 1 else key

    def plausible(self, name, annotation):
        rng, hint = self.rng, str(annotation)
        if name in _BY_NAME:
            return _BY_NAME[name](self)
        if choices := _literals(annotation):
            return rng.choice(choices)
        if "Array" in hint or hint in ("typing.Any", "Any") or "empty" in hint:
            if name in ("x", "x1", "input", "self") or rng.random() < 0.6:
                return self.array()
            return self.array(rng.choice([self.shape[-1:], self.shape[1:2], (3, 3), ()]))
        if "dtype" in hint.lower():
            return rng.choice([self.dtype, rng.choice(ALL_DTYPES)])
        if "Sequence" in hint and rng.random() < 0.5:
            return tuple(rng.choice([-1, 0, 1, 1, 2, 3]) for _ in range(rng.choice([1, 2, 2, 3])))
        if "float" in hint:
            return rng.choice([0.0, 0.5, 0.5, 1.0, 2])
        return rng.choice([False, True] if "bool" in hint else [-1, 0, 1, 1, 2, 3, 3])


def _literals(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return [choice for part in typing.get_args(annotation) for choice in _literals(part)]


def _one_of(*values):
    return lambda draw: draw.rng.choice(values)


def _several(draw):
    return [draw.draw("x", "Array") for _ in range(draw.rng.randrange(1, 3))]


def _positions(draw):
    return draw.array(draw.rng.choice([draw.shape, draw.shape[:1]]), "i8", ["signs"])


def _parameters(draw):
    weight = nn.Parameter(draw.array(dtype="f4"))
    xt.sum(weight * weight).backward()
    return [weight]


_BY_NAME = {
    **dict.fromkeys(["arrays", "args", "primals", "tangents"], _several),
    **dict.fromkeys(["indices", "repeats", "sorter", "fweights"], _positions),
    **dict.fromkeys(["params", "parameters"], _parameters),
    **dict.fromkeys(["function", "fn", "forward"], _one_of(xt.sum, xt.sin, xt.multiply, repr)),
    **dict.fromkeys(["pad_width", "indices_or_sections"], _one_of(1, 3, (1, 2))),
    **dict.fromkeys(["name", "prefix"], _one_of("weight", "extra", "cpu")),
    **dict.fromkeys(["state", "state_dict"], lambda draw: {"weight": draw.draw("x", "Array")}),
    "target": lambda draw: draw.rng.choice([_positions, Arguments.array])(draw),
    "module": lambda draw: nn.Linear(3, 3),
    "modules": lambda draw: draw.rng.choice([nn.ReLU(), [nn.ReLU()]]),
    "param_group": lambda draw: {"params": _parameters(draw), "lr": draw.draw("lr", float)},
    "shape": lambda draw: draw.rng.choice([draw.shape, (2, *draw.shape), -1, 3]),
    "subscripts": _one_of("ij,jk", "ii", "...,...", "...i->i...", "i,i->", "ij->k"),
    "buffer": _one_of(bytes(48), bytearray(7)),
    "device": _one_of(None, "cpu"),
    "kind": _one_of("integral", "real floating"),
    "betas": _one_of((0.9, 0.99)),
    "q": _one_of(0.5, [0, 1]),
}
