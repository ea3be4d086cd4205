"""The arrays that a module learns, and their first values."""

import copy
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self, SupportsIndex

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DType, DTypeLike, Shape
from xtensor._native import Array
from xtensor.autograd._implicit_detach import detach_for_leaf
from xtensor.nn._checks import is_real_float

_LEAST_UNFILLED = 2**15  # bytes; smaller zeros take their memory at once
_fills = ContextVar("xtensor.fills", default=True)
_earlier: ContextVar[Any] = ContextVar("xtensor.earlier_fills")


class Parameter(Array):
    """A leaf that holds a copy of `data`, and that a module counts among its parameters.

    An array keeps its dtype; Python numbers and lists become float32.
    """

    def __new__(cls, data: ArrayLike, requires_grad: bool = True) -> Self:
        values = xt.asarray(data, dtype=None if hasattr(data, "dtype") else xt.float32)
        return cls._holding(detach_for_leaf("Parameter", values).copy(), requires_grad)

    @classmethod
    def _holding(cls, values: Array, requires_grad: bool = True) -> Self:
        """A parameter on the memory of an array that no one else holds."""
        self = super().__new__(cls, values)
        _native.make_root(self)
        _native.set_shared(self, False)  # the constructor counts as an export
        self.requires_grad = requires_grad
        return self

    def __setattr__(self, name: str, value: object) -> None:
        if name == "data":  # PyTorch's way to replace the values, which must not pass in silence
            raise AttributeError("a Parameter has no `data`; write p.detach()[...] = values")
        super().__setattr__(name, value)

    def __hash__(self) -> int:
        return object.__hash__(self)

    def __copy__(self) -> Self:
        return self.__deepcopy__({})

    def __deepcopy__(self, memo: Any, /) -> Self:
        own = detach_for_leaf("Parameter", self)
        values = xt.zeros_like(own) if is_unfilled(own) else own.copy()
        twin = memo[id(self)] = self._holding(values, self.requires_grad)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce_ex__(self, protocol: SupportsIndex, /) -> tuple[Any, ...]:
        # A copy, as autograd has to snapshot exported memory at each later use.
        return type(self), (self.detach().copy(), self.requires_grad), vars(self) or None


def parameter_dtype(name: str, dtype: DTypeLike | None) -> DType:
    found = xt.float32 if dtype is None else _native.as_dtype(dtype)
    if not is_real_float(found):
        raise TypeError(
            f"{name}: dtype must be a real floating one of 16 bits or more, not {found}"
        )
    return found


def new_parameter(
    name: str, shape: Shape, device: DeviceLike | None, dtype: DTypeLike | None
) -> Parameter:
    """A parameter for `reset_parameters` to fill."""
    # Large arrays of zeros take no memory until they are written to.
    return Parameter._holding(xt.zeros(shape, dtype=parameter_dtype(name, dtype), device=device))


def is_unfilled(x: Array) -> bool:
    """Whether all its bytes are zero. New zeros then take less memory than a copy would."""
    if x.device is not CPU or x.nbytes < _LEAST_UNFILLED or not x.is_contiguous:
        return False
    return not _native.has_layers(x) and not xt.any(x.view(xt.uint8))


def skip_init() -> _native.Setting:
    """Within this `with` block, layers and `nn.init` write no starting values to parameters.

    Those stay zero, and on the CPU take no memory until `load_state_dict` gives them values.
    """
    return _native.Setting(_fills, _earlier, bool)


def fill(x: Array | None, value: ArrayLike | Callable[[], ArrayLike]) -> None:
    """Write starting values. Those that cost time or memory come as a function that makes them."""
    if x is not None and (_fills.get() or not isinstance(_native.root(x), Parameter)):
        x.detach()[...] = value() if callable(value) else value


def fill_uniform(x: Array | None, low: float, high: float) -> None:
    if x is not None:
        fill(x, lambda: xt.random.uniform(low, high, x.shape, dtype=x.dtype, device=x.device))


def fill_normal(x: Array) -> None:
    fill(x, lambda: xt.random.normal(0.0, 1.0, x.shape, dtype=x.dtype, device=x.device))


def fill_by_fan_in(weight: Array, bias: Array | None) -> None:
    """Uniform values up to one over the root of the number of inputs that each output sees."""
    bound = fan_in**-0.5 if (fan_in := math.prod(weight.shape[1:])) else 0.0
    for x in weight, bias:
        fill_uniform(x, -bound, bound)
