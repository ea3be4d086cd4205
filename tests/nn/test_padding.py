"""`pad` and its modules against PyTorch."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from arrays import make, read
from torch_twins import compare, normal, torch, twins

from xtensor import nn
from xtensor.nn import functional as F

MODES = pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])


def both(*args):
    return [lambda x, pad=pad: pad(x, *args) for pad in (F.pad, torch.nn.functional.pad)]


@MODES
def test_every_pair_of_widths(mode):
    x = normal(2, 2, 4)
    for widths in product(range(-3, 6), repeat=2):
        own, other = both(widths, mode)
        if mode == "circular" and max(widths) > 4 + min(*widths, 0):
            # PyTorch does not always notice that this wraps round more than is left.
            with pytest.raises(ValueError, match=r"^pad: "):
                own(make(x))
            continue
        try:
            other(torch.tensor(x))
        except RuntimeError:
            if 4 + sum(widths):  # an empty result is no error here
                with pytest.raises(ValueError, match=r"^pad: "):
                    own(make(x))
        else:
            compare(own, other, x)


@MODES
@pytest.mark.parametrize("widths", [(1, 2, 3, 0), (2, -1, -1, 2), (0, 0, 0, 0), (1, 2, 2, 1, 3, 1)])
def test_corners(mode, widths):
    shape = (2, 2, 4, 5, 6)[: 2 + len(widths) // 2]
    compare(*both(widths, mode), normal(*shape), layout="reversed")
    compare(*both(widths, mode), normal(*shape[1:]))
    compare(*both(widths, mode), np.zeros((0, *shape[1:])))


@pytest.mark.parametrize("kind", ["Zero", "Constant", "Reflection", "Replication", "Circular"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_modules(kind, rank):
    for widths in 2, (1, 0, 2, 3, -1, 1)[: 2 * rank]:
        own, other = twins(f"{kind}Pad{rank}d", (widths, *[-1.5] * (kind == "Constant")))
        assert own.padding == other.padding
        compare(own, other, normal(2, 2, *(4, 5, 6)[:rank]))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("bool", True), ("int64", -100), ("int64", 2**62 + 1), ("float16", -np.inf), ("uint8", None)],
)
def test_constants_of_any_dtype_on_any_axis(dtype, value):
    x = np.eye(2, dtype=dtype)
    expected = np.pad(x, [(0, 1), (2, 0)], constant_values=np.array(value or 0, dtype))
    found = F.pad(make(x), np.array([2, 0, 0, 1]), value=value)
    np.testing.assert_array_equal(read(found), expected, strict=True)


@pytest.mark.parametrize("value", [256, -1, np.nan])
def test_a_value_that_integers_cannot_hold(value):
    with pytest.raises(ValueError, match="pad: uint8 cannot hold"):
        F.pad(make(np.ones(2, "uint8")), (1, 1), value=value)


def test_the_result_is_a_copy():
    x = make(np.ones(3))
    for widths in (), (0, 0), (-1, 0):
        F.pad(x, widths)[...] = 0
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "two numbers", partial(F.pad, pad=(1,))),
        (ValueError, "two numbers", partial(F.pad, pad=(1,) * 6)),
        (TypeError, "a sequence", partial(F.pad, pad=1)),
        (TypeError, "an integer", partial(F.pad, pad=(1.5, 1))),
        (TypeError, "a number", partial(F.pad, pad=(1, 1), value="1")),
        (ValueError, "mode must be", partial(F.pad, pad=(1, 1), mode="edge")),
        (ValueError, "takes no value", partial(F.pad, pad=(1, 1), mode="reflect", value=1)),
        (ValueError, "ReflectionPad1d: .* at most 2", nn.ReflectionPad1d(3)),
        (ValueError, "ZeroPad1d: padding must be", lambda x: nn.ZeroPad1d((1, 2, 3))),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(make(np.ones((2, 3))))
