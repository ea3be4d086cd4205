"""A layer that lists the calls it sees."""

from collections import defaultdict

import xtensor as xt
from xtensor import _native

ABOVE_THE_TAPE, BELOW_THE_TAPE = 1, -1


class Recorder:
    """Forwards every call, and from those on arrays that it follows goes on to their results."""

    def __init__(self, level=ABOVE_THE_TAPE):
        self.names = []
        self.layer = _native.Layer(level, defaultdict(lambda: self.record))

    def follow(self, x):
        self.layer.set(_native.root(x), True)
        return x

    def follows(self, x):
        return isinstance(x, xt.Array) and self.layer.get(_native.root(x)) is not None

    def record(self, layer, primitive, *operands, **options):
        self.names.append(primitive.name)
        result = layer.forward(primitive, *operands, **options)
        if any(map(self.follows, operands)) and primitive.family != "exchange":
            changed = operands[:1] if primitive.family == "write" else result
            for x in changed if isinstance(changed, tuple) else (changed,):
                if isinstance(x, xt.Array):
                    self.follow(x)
        return result
