"""Arrays that live twice, in xtensor and in NumPy, and random steps that are taken on both."""

import pickle
from collections import Counter

import numpy as np
from arrays import assert_matches, quiet, sample

import xtensor as xt

DTYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "uint64", "float32", "float64"]
# Those whose results are the same to the bit, in any order of evaluation.
BINARY = ["add", "subtract", "multiply", "less", "equal", "logical_xor", "bitwise_xor"]
UNARY = ["negative", "abs", "square", "logical_not", "floor"]
REDUCTIONS = ["sum", "prod", "max", "min", "argmax", "argmin", "any", "all", "count_nonzero"]
_MOST_ARRAYS, _MOST_ITEMS = 12, 200_000


def _slice(rng, extent):
    ends = [None, None, *(rng.randint(-extent - 1, extent + 1) for _ in range(2))]
    return slice(rng.choice(ends), rng.choice(ends), rng.choice([1, 1, 1, -1, -1, 2, -3]))


def _basic_key(rng, shape):
    key = [rng.randint(-n, n) if rng.random() < 0.2 else _slice(rng, n) for n in shape]
    if len(shape) < 5 and rng.random() < 0.2:
        key.insert(rng.randint(0, len(key)), None)
    return (*key[: rng.randint(0, len(key))], ...)


def _positions(rng, shape):
    """Index arrays for some axes. A few are out of bounds."""
    count = rng.randint(1, 4)
    key = [
        np.array([rng.randint(-n, n - (rng.random() < 0.97 and n > 0)) for _ in range(count)])
        if rng.random() < 0.6
        else slice(None)
        for n in shape
    ]
    return (*key, ...)


def _shifted(rng, a):
    """The keys of two windows of one shape on an array, which mostly overlap."""
    keys = [], []
    for extent in a.shape:
        length = max(0, extent - rng.choice([0, 1, 1, 2, extent // 2]))
        for key in keys:
            start = rng.randint(0, extent - length)
            backward = slice(start + length - 1, start - 1 if start else None, -1)
            key.append(backward if length and rng.random() < 0.3 else slice(start, start + length))
    return (*keys[0], ...), (*keys[1], ...)


def _axis(rng, a):
    return rng.randint(-a.ndim, a.ndim - (rng.random() < 0.95)) if a.ndim else None


def _input(x):
    """xtensor promises that a write acts as if its inputs had been copied."""
    return x.copy() if isinstance(x, np.ndarray) else x


class Mirror:
    STEPS = ("create", "view", "compute", "write", "overlapping_write", "export", "delete")

    def __init__(self):
        self.pairs, self.exports, self.outcomes = [], [], Counter()

    def step(self, rng, name=None):
        name = name or rng.choice([*self.STEPS, "view", "compute", "write"])
        getattr(self, name if self.pairs else "create")(rng)

    def check(self):
        for own, model in self.pairs + self.exports:
            assert_matches(np.asarray(own) if isinstance(own, memoryview) else own, model)

    def keep(self, own, model):
        assert_matches(own, model)
        if model.size <= _MOST_ITEMS:
            self.pairs = [*self.pairs[-_MOST_ARRAYS:], (own, model)]

    def both(self, function, *pairs):
        """The results of `function(xp, *arrays)`, or None if both libraries refuse alike."""
        try:
            with quiet():
                model = function(np, *[model for _, model in pairs])
        except (TypeError, ValueError, IndexError) as expected:
            try:
                function(xt, *[own for own, _ in pairs])
            except (TypeError, ValueError, IndexError):
                self.outcomes["refused"] += 1
                return None
            raise AssertionError("only NumPy refuses this") from expected
        self.outcomes["returned"] += 1
        return function(xt, *[own for own, _ in pairs]), model

    def partner(self, rng, model):
        """Any pair, and mostly one that broadcasts to the model."""
        fitting = [p for p in self.pairs if p[1].shape in (model.shape, model.shape[1:], ())]
        small = [p for p in self.pairs if p[1].size * model.size <= _MOST_ITEMS]
        return rng.choice(small if small and rng.random() < 0.1 else fitting or [(True, True)])

    def create(self, rng):
        # The last of these are past the sizes at which vectors and threads take over.
        shapes = [(), (0, 3), (7,), (5, 5), (4, 6), (3, 3, 3), (2, 3, 1, 4), (67,), (17, 33)]
        shape = rng.choice(shapes if rng.random() < 0.99 else [(70_001,), (260, 260)])
        values = sample(shape, rng.choice(DTYPES), "tame", rng.randrange(1000))
        self.outcomes["returned"] += 1
        self.keep(xt.asarray(values.copy(), copy=rng.choice([True, None])), values)

    def view(self, rng):
        pair = rng.choice(self.pairs)
        a = pair[1]
        key, order, axis = (
            _basic_key(rng, a.shape),
            rng.sample(range(a.ndim), a.ndim),
            _axis(rng, a),
        )
        views = [
            lambda xp, x: x[key],
            lambda xp, x: x[key],
            lambda xp, x: xp.permute_dims(x, order),
            lambda xp, x: xp.flip(x[None], axis=axis)[0, ...],
            lambda xp, x: xp.squeeze(x, axis=axis),
        ]
        if a.ndim < 5:
            views.append(lambda xp, x: xp.broadcast_to(x, (2, *a.shape)))
        # Whether a reshape is a view depends on the layout, which is each library's own choice.
        if a.flags.c_contiguous and pair[0].is_contiguous:
            shape = rng.choice([(-1,), (-1, 1), a.shape[::-1], (2, -1)])
            views.append(lambda xp, x: xp.reshape(x, shape))
        if made := self.both(rng.choice(views), pair):
            self.keep(*made)

    def compute(self, rng):
        pair = rng.choice(self.pairs)
        a = pair[1]
        binary, unary, axis = rng.choice(BINARY), rng.choice(UNARY), _axis(rng, a)
        key, reduction = _positions(rng, a.shape), rng.choice(REDUCTIONS)
        # Floats add up in another order in each library, and NaN has no integer.
        whole = (lambda x: x > 0) if a.dtype.kind == "f" else (lambda x: x)
        dtype = rng.choice(DTYPES)
        functions = [
            lambda xp, x, y: getattr(xp, binary)(x, y),
            lambda xp, x, y: getattr(xp, unary)(x),
            lambda xp, x, y: getattr(xp, reduction)(whole(x), axis=axis),
            lambda xp, x, y: xp.cumulative_sum(whole(x)[None], axis=axis),
            lambda xp, x, y: xp.where(x > 0, x, y),
            lambda xp, x, y: xp.argsort(x[None], axis=axis, stable=True),
            lambda xp, x, y: xp.concat([x, x], axis=axis),
            lambda xp, x, y: xp.astype(whole(x)[None], dtype),
            lambda xp, x, y: x[key].copy(),
            lambda xp, x, y: x[x > 0],
            lambda xp, x, y: pickle.loads(pickle.dumps(x)),
        ]
        if a.ndim > 1 and a.size < 2000 and a.shape[-2] < 100:
            functions.append(lambda xp, x, y: whole(x) @ whole(x).mT)
        if made := self.both(rng.choice(functions), pair, self.partner(rng, a)):
            self.keep(xt.asarray(made[0]), np.array(made[1]))

    def write(self, rng):
        pair = rng.choice(self.pairs)
        a = pair[1]
        key, positions = _basic_key(rng, a.shape), _positions(rng, a.shape)
        binary, number = rng.choice(BINARY), rng.randint(0, 100)
        cast = (lambda y: y) if a.dtype.kind == "f" else (lambda y: y > 0)
        writes = [
            lambda xp, x, y: x.__setitem__(key, number),
            lambda xp, x, y: x.__setitem__(..., _input(cast(y))),
            lambda xp, x, y: x.__setitem__(positions, number),
            lambda xp, x, y: x.__setitem__(x > 1, number),
            lambda xp, x, y: x.__setitem__(positions, xp.flip(x[None])[0, ...][positions].copy()),
        ]
        other = self.partner(rng, a)
        if np.asarray(other[1]).dtype == a.dtype:
            writes += [lambda xp, x, y: getattr(xp, binary)(_input(x), _input(y), out=x)] * 3
        self.both(rng.choice(writes), pair, other)
        assert_matches(*pair)

    def overlapping_write(self, rng):
        pair = rng.choice(self.pairs)
        (to, source), binary = _shifted(rng, pair[1]), rng.choice(BINARY)
        writes = [
            lambda xp, x: x.__setitem__(to, _input(x[source])),
            lambda xp, x: getattr(xp, binary)(_input(x[to]), _input(x[source]), out=x[to]),
            lambda xp, x: x.__iadd__(_input(x.T)),
            lambda xp, x: x.__imul__(_input(x[-1, ...])),
            lambda xp, x: x.__setitem__(np.arange(len(x))[::-1], _input(x)),
        ]
        self.both(rng.choice(writes), pair)
        assert_matches(*pair)

    def export(self, rng):
        own, model = rng.choice(self.pairs)
        exported = rng.choice([np.from_dlpack, np.asarray, memoryview])(own)
        self.outcomes["returned"] += 1
        self.exports = [*self.exports[-4:], (exported, model)]
        if model.flags.writeable and rng.random() < 0.5:
            np.asarray(exported)[...] = model[...] = rng.randint(0, 9)
        # DLPack gives an empty array no memory, so NumPy makes a writable one of its own.
        if rng.random() < 0.5 and model.size:
            self.keep(xt.asarray(exported), model)

    def delete(self, rng):
        self.check()
        held = rng.choice([self.pairs, self.exports or self.pairs])
        del held[rng.randrange(len(held))]
