"""The functions of `nn.init`. Each checks its arguments, and leaves all the work to `fill`."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import xtensor as xt
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import Shape
from xtensor._namespace.extra.random_generator import Generator
from xtensor._native import Array, is_readonly
from xtensor.nn._checks import as_floating, integer, number, require_generator
from xtensor.nn._parameter import fill

_Array = TypeVar("_Array", bound=Array)

_CONVOLUTIONS = [f"conv{kind}{axes}d" for kind in ("", "_transpose") for axes in (1, 2, 3)]
_GAINS = {
    **dict.fromkeys(["linear", *_CONVOLUTIONS, "sigmoid"], 1.0),
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor for weights that makes up for what a nonlinearity takes from the variance.

    `param` is the negative slope of "leaky_relu", by default 0.01.
    """
    return _gain("calculate_gain", nonlinearity, param)


def _gain(name: str, nonlinearity: str, slope: float | None) -> float:
    if nonlinearity == "leaky_relu":
        slope = 0.01 if slope is None else _finite(name, "the negative slope", slope)
        return math.sqrt(2) / math.hypot(1, slope)
    if not isinstance(nonlinearity, str) or nonlinearity not in _GAINS:
        known = ", ".join([*_GAINS, "leaky_relu"])
        raise ValueError(f"{name}: nonlinearity must be one of {known}, not {nonlinearity!r}")
    return _GAINS[nonlinearity]


def _finite(name: str, what: str, x: Any, low: float = -math.inf) -> float:
    if math.isinf(value := number(name, what, x, low)):
        raise ValueError(f"{name}: {what} must be finite, not {value}")
    return value


def _shape(name: str, tensor: object, fewest: int = 0, most: float = math.inf) -> Shape:
    """The shape of an array that can be filled, and has from `fewest` to `most` axes."""
    if not isinstance(tensor, Array):
        raise TypeError(f"{name}: needs an xtensor Array to write to, not {type(tensor).__name__}")
    if is_readonly(tensor):
        raise ValueError(f"{name}: the array is read-only")
    if not fewest <= tensor.ndim <= most:
        more = "" if most == fewest else " or more" if most == math.inf else f" to {most}"
        raise ValueError(f"{name}: needs an array of {fewest}{more} axes, not shape {tensor.shape}")
    return tensor.shape


def _fans(name: str, tensor: Array) -> tuple[int, int]:
    outputs, inputs, *kernel = _shape(name, tensor, 2)
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _calculate_fan_in_and_fan_out(tensor: Array) -> tuple[int, int]:
    """How many inputs an output of this weight sees, and how many outputs an input reaches."""
    return _fans("_calculate_fan_in_and_fan_out", tensor)


class _Draws:
    """Random values for an array, which it takes by `fill`. Half types are drawn in float32."""

    def __init__(self, name: str, tensor: Array, generator: Generator | None) -> None:
        self.shape = _shape(name, tensor)
        require_generator(name, generator)
        self._source: Any = xt.random if generator is None else generator
        self._dtype = widened(as_floating(name, tensor, "tensor").dtype)
        self._device = tensor.device

    def uniform(self, low: float, high: float, precise: bool = False) -> Array:
        dtype = xt.float64 if precise else self._dtype
        values: Array = self._source.uniform(
            low, high, self.shape, dtype=dtype, device=self._device
        )
        return values

    def normal(self, mean: float, std: float) -> Array:
        dtype = self._dtype
        values: Array = self._source.normal(mean, std, self.shape, dtype=dtype, device=self._device)
        return values


def _filled(tensor: _Array, values: Callable[[], Any]) -> _Array:
    if tensor.size:
        fill(tensor, values)
    return tensor


def _constant(name: str, tensor: _Array, value: Any) -> _Array:
    _shape(name, tensor)
    return _filled(tensor, lambda: value)


def constant_(tensor: _Array, val: float) -> _Array:
    """Fill with one number."""
    if isinstance(val, Array) and not val.ndim:
        return _constant("constant_", tensor, val.detach())
    if getattr(val, "ndim", 0) or not (hasattr(val, "__float__") or isinstance(val, complex)):
        raise TypeError(f"constant_: val must be a number, not {val!r}")
    return _constant("constant_", tensor, val)


def ones_(tensor: _Array) -> _Array:
    """Fill with ones."""
    return _constant("ones_", tensor, 1)


def zeros_(tensor: _Array) -> _Array:
    """Fill with zeros."""
    return _constant("zeros_", tensor, 0)


def eye_(tensor: _Array) -> _Array:
    """Fill a matrix with ones on its diagonal, and zeros elsewhere."""
    rows, columns = _shape("eye_", tensor, 2, 2)
    return _filled(tensor, lambda: xt.eye(rows, columns, dtype=tensor.dtype, device=tensor.device))


def dirac_(tensor: _Array, groups: int = 1) -> _Array:
    """Fill a convolution's weight so that each group passes on as many channels as it can."""
    outputs, inputs, *kernel = _shape("dirac_", tensor, 3, 5)
    if outputs % integer("dirac_", "groups", groups, 1):
        raise ValueError(f"dirac_: {outputs} output channels do not make {groups} equal groups")

    def values() -> Array:
        weight = xt.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
        one_group = xt.eye(outputs // groups, inputs, dtype=tensor.dtype, device=tensor.device)
        weight[(..., *[taps // 2 for taps in kernel])] = xt.tile(one_group, (groups, 1))
        return weight

    return _filled(tensor, values)


def uniform_(
    tensor: _Array, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> _Array:
    """Fill with values spread evenly from `a` to `b`."""
    draws, low = _Draws("uniform_", tensor, generator), _finite("uniform_", "a", a)
    high = _finite("uniform_", "b", b, low)
    return _filled(tensor, lambda: draws.uniform(low, high))


def normal_(
    tensor: _Array, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> _Array:
    """Fill with Gaussian values."""
    draws = _Draws("normal_", tensor, generator)
    mean, std = _finite("normal_", "mean", mean), _finite("normal_", "std", std, 0)
    return _filled(tensor, lambda: draws.normal(mean, std))


def trunc_normal_(
    tensor: _Array,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> _Array:
    """Fill with those values of a Gaussian that lie from `a` to `b`, however far out that is.

    The bounds are values, and not multiples of `std`.
    """
    name = "trunc_normal_"
    draws = _Draws(name, tensor, generator)
    mean, std = _finite(name, "mean", mean), _finite(name, "std", std, 0)
    low = number(name, "a", a)
    high = number(name, "b", b, low)
    if low == math.inf or high == -math.inf:
        raise ValueError(f"{name}: no finite value lies from {low} to {high}")
    return _filled(tensor, lambda: xt.clip(_truncated(draws, mean, std, low, high), low, high))


def _truncated(draws: _Draws, mean: float, std: float, low: float, high: float) -> Array:
    """By the inverse of the distribution function, which needs no second try and so no wait."""
    if not std or min(mean - low, high - mean) > 8 * std:  # the bounds cut off less than 1e-15
        return draws.normal(mean, std)
    if high - mean > mean - low:  # only the lower tail's probabilities keep their precision
        return -_truncated(draws, -mean, std, -high, -low)
    first, last = (low - mean) / std, (high - mean) / std
    if high - low < 1e-8 * std:  # the density is flat, and the ends' probabilities would cancel
        return draws.uniform(low, high)
    share = draws.uniform(0, 1, precise=True)
    if last < -35:
        # Probabilities underflow here, where the density is an exponential's to within 0.1%.
        return high + std / -last * xt.log1p(share * math.expm1((high - low) / std * last))
    below, upto = (math.erfc(-z / math.sqrt(2)) / 2 for z in (first, last))
    return mean + std * xt.special.ndtri(upto - share * (upto - below))


def _centred(
    name: str, tensor: _Array, gain: float, fan: float, generator: Generator | None
) -> _Array:
    """Fill with a variance of `gain ** 2 / fan`, from the distribution that `name` ends in."""
    draws = _Draws(name, tensor, generator)
    std = _finite(name, "gain", gain, 0) / math.sqrt(fan or 1)
    if name.endswith("normal_"):
        return _filled(tensor, lambda: draws.normal(0, std))
    return _filled(tensor, lambda: draws.uniform(-math.sqrt(3) * std, math.sqrt(3) * std))


def xavier_uniform_(
    tensor: _Array, gain: float = 1.0, generator: Generator | None = None
) -> _Array:
    """Fill evenly, with a variance of `gain ** 2` over the mean of fan-in and fan-out (Glorot)."""
    name = "xavier_uniform_"
    return _centred(name, tensor, gain, sum(_fans(name, tensor)) / 2, generator)


def xavier_normal_(tensor: _Array, gain: float = 1.0, generator: Generator | None = None) -> _Array:
    """Fill with Gaussian values of the variance that `xavier_uniform_` gives."""
    name = "xavier_normal_"
    return _centred(name, tensor, gain, sum(_fans(name, tensor)) / 2, generator)


def _kaiming(
    name: str, tensor: _Array, a: float, mode: str, nonlinearity: str, generator: Generator | None
) -> _Array:
    fans = dict(zip(("fan_in", "fan_out"), _fans(name, tensor), strict=True))
    if (fan := fans.get(str(mode).lower())) is None:
        raise ValueError(f"{name}: mode must be 'fan_in' or 'fan_out', not {mode!r}")
    return _centred(name, tensor, _gain(name, nonlinearity, a), fan, generator)


def kaiming_uniform_(
    tensor: _Array,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> _Array:
    """Fill evenly, with a variance of `calculate_gain(nonlinearity, a) ** 2` over the fan (He).

    "fan_in" keeps the size of activations from layer to layer, and "fan_out" that of gradients.
    """
    return _kaiming("kaiming_uniform_", tensor, a, mode, nonlinearity, generator)


def kaiming_normal_(
    tensor: _Array,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> _Array:
    """Fill with Gaussian values of the variance that `kaiming_uniform_` gives."""
    return _kaiming("kaiming_normal_", tensor, a, mode, nonlinearity, generator)


def orthogonal_(tensor: _Array, gain: float = 1, generator: Generator | None = None) -> _Array:
    """Fill with `gain` times a random matrix whose rows, or columns if fewer, are orthonormal.

    All axes after the first count as one.
    """
    shape = _shape("orthogonal_", tensor, 2)
    draws, gain = _Draws("orthogonal_", tensor, generator), _finite("orthogonal_", "gain", gain)

    def values() -> Array:
        gaussian = xt.reshape(draws.normal(0, 1), (shape[0], -1))
        is_wide = gaussian.shape[0] < gaussian.shape[1]
        q, r = xt.linalg.qr(gaussian.T if is_wide else gaussian)
        # Without this choice of signs, some matrices would be likelier than others.
        q = xt.where(xt.linalg.diagonal(r) < 0, -q, q) * gain
        return xt.reshape(q.T if is_wide else q, shape)

    return _filled(tensor, values)


def sparse_(
    tensor: _Array, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> _Array:
    """Fill a matrix with Gaussian values, but for zeros in the share `sparsity` of each column."""
    rows, _ = _shape("sparse_", tensor, 2, 2)
    zeros = math.ceil(number("sparse_", "sparsity", sparsity, 0, 1) * rows)
    draws, std = _Draws("sparse_", tensor, generator), _finite("sparse_", "std", std, 0)

    def values() -> Array:
        shuffled = xt.argsort(draws.uniform(0, 1, precise=True), axis=0)
        return xt.where(shuffled < zeros, 0, draws.normal(0, std))

    return _filled(tensor, values)
