"""Hand-made DLPack capsules with bad fields. Their data always lie in the test's own memory."""

import math
from collections import Counter

import numpy as np
from arrays import assert_matches
from capsules import Producer

import xtensor as xt

MEMORY = np.random.default_rng(0).integers(0, 2, 4096, np.uint8)
_CODES = {(0, 8): "i1", (0, 64): "i8", (1, 16): "u2", (2, 32): "f4", (2, 64): "f8", (5, 128): "c16"}
_EXTREMES = [-1, 0, 2**31, 2**32, 2**40, 2**61, 2**62, 2**63 - 1, -(2**62), -(2**63)]


def _fields(rng):
    ndim = rng.randint(0, 4)
    good = {
        "memory": MEMORY,
        "shape": [rng.choice([0, 1, 2, 2, 3, 3]) for _ in range(ndim)],
        "strides": rng.choice([None, [rng.randint(-9, 9) for _ in range(ndim)]]),
        "dtype": (*rng.choice(list(_CODES)), 1),
        "byte_offset": rng.randint(2000, 2100),
        "versioned": rng.random() < 0.7,
        "flags": rng.choice([0, 1, 2, 2**64 - 1]),
    }
    bad = [
        {"shape": [rng.choice([*_EXTREMES, 1, 2]) for _ in range(ndim)]},
        {"strides": [rng.choice([*_EXTREMES, 1]) for _ in range(ndim)]},
        {"dtype": (rng.randrange(20), rng.choice([0, 1, 4, 8, 16, 32, 64, 128, 255]), 1)},
        {"dtype": (2, 32, rng.choice([0, 2, 65535]))},
        {"byte_offset": rng.choice([2**63, 2**64 - 1, 2**64 - 4096, 2**62])},
        {"ndim": rng.choice([-1, 65, 2**31 - 1, -(2**31)])},
        {"device": (rng.choice([0, -1, 3, 8, 99]), rng.choice([0, -1, 2**31 - 1]))},
        {"major": rng.choice([0, 2, 2**32 - 1])},
        {"memory": None},
    ]
    for change in rng.sample(bad, rng.choice([0, 1, 1, 2])):
        good |= change
    if rng.random() < 0.05:
        good |= {"shape": None, "strides": None, "ndim": rng.choice([0, 1, 64])}
    return good


def _described(fields, dtype):
    """What NumPy reads under this description, or None if that would leave the memory."""
    shape, strides = fields["shape"] or (), fields["strides"]
    if fields["memory"] is None or not 0 < math.prod(shape) < 1000:
        return None
    if strides is not None:
        strides = [0 if n == 1 else s * dtype.itemsize for n, s in zip(shape, strides, strict=True)]
    if max(map(abs, [*(strides or ()), fields["byte_offset"]])) > MEMORY.size:
        return None
    try:
        return np.ndarray(shape, dtype, MEMORY, fields["byte_offset"], strides)
    except ValueError:
        return None


class BadCapsules:
    def __init__(self):
        self.outcomes = Counter()

    def step(self, rng):
        fields = _fields(rng)
        producer = Producer(**fields)
        try:
            x = xt.from_dlpack(producer)
        except BufferError:
            self.outcomes["refused"] += 1
            assert producer.capsule_name().startswith("dltensor"), fields
            assert producer.deletions == 0, fields
        else:
            self.outcomes["returned"] += 1
            assert producer.capsule_name().startswith("used_"), fields
            assert x.shape == tuple(fields["shape"] or ()) and 8 * x.itemsize == fields["dtype"][1]
            # No consumer can know where the producer's memory ends, so only the test can.
            if (expected := _described(fields, x.dtype)) is not None:
                assert_matches(x.copy(), expected, fields)
            assert x.size or x.tobytes() == b"", fields
            del x
            assert producer.deletions == 1, fields
        producer.retire()
