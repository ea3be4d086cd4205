"""Mixed precision: within a block, products run in a half type and delicate ops in float32.

The functions of `nn` say by a decorator what they want. Operators and the namespace's functions
know nothing of this, and are reached by a layer.
"""

import sys
from collections.abc import Callable
from contextlib import ContextDecorator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

import xtensor as xt
from xtensor import _native
from xtensor._core.broadcasts import cast_distinct
from xtensor._namespace.common.dtypes import is_half
from xtensor._namespace.common.types import DType, DTypeLike
from xtensor._native import Array, Layer, ops, reductions
from xtensor.autograd._layers import Passing
from xtensor.autograd._mode import muted
from xtensor.nn._parameter import Parameter

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
_DEVICE_TYPES = ("cpu", "cuda")


class _Copy:
    """A parameter in the half type. As a watcher, it is dropped before the parameter changes."""

    def __init__(self, source: Parameter, values: Array) -> None:
        self.values: Array | None = values
        _native.watch(source, self)

    def __call__(self, written: Array) -> bool:
        self.values = None
        return True


@dataclass
class _Block:
    """What one enabled `autocast` block asks for."""

    device_type: str | None
    dtype: DType
    caches: bool
    copies: dict[tuple[Any, ...], _Copy] = field(default_factory=dict)

    def concerns(self, x: object) -> bool:
        if not isinstance(x, Array) or not (x.dtype == xt.float32 or is_half(x.dtype)):
            return False
        return self.device_type is None or str(x.device).startswith(self.device_type)

    def lowered(self, x: Any) -> Any:
        if not self.concerns(x) or x.dtype == self.dtype:
            return x
        if not (self.caches and isinstance(x, Parameter)) or _native.is_shared(x):
            return cast_distinct(x, self.dtype)
        key = _native.storage_serial(x), id(x), x.requires_grad, muted.get()
        if key in self.copies and (values := self.copies[key].values) is not None:
            return values
        values = cast_distinct(x, self.dtype)
        if not _native.has_layers(values):  # a recorded cast would serve only one backward pass
            self.copies[key] = _Copy(x, values)
        return values

    def raised(self, x: Any) -> Any:
        return cast_distinct(x, xt.float32) if self.concerns(x) and x.itemsize == 2 else x

    def is_cautious_with(self, x: object) -> bool:
        """Whether ops that amplify run in float32: float16 overflows early, and a GPU has time."""
        return isinstance(x, Array) and (self.dtype == xt.float16 or x.device != "cpu")


# None outside any block, and False in one that is not enabled.
_block: ContextVar[Any] = ContextVar("xtensor.autocast", default=None)
_earlier: ContextVar[Any] = ContextVar("xtensor.earlier_autocast")
_layer: ContextVar[Layer] = ContextVar("xtensor.autocast_layer")


class autocast(_native.Setting, ContextDecorator):
    """Mixed precision within a `with` block or a function, for this thread or task.

    Linear layers, convolutions, attention, recurrent layers and matrix products cast their float32
    operands to `dtype`, and losses run in float32. Parameters and their gradients keep their dtype.
    The first argument may be the dtype. That is float16 for "cuda", and else bfloat16, by default.
    """

    def __init__(
        self,
        device_type: str | DTypeLike | None = None,
        dtype: DTypeLike | None = None,
        enabled: bool = True,
        cache_enabled: bool = True,
    ) -> None:
        kind = None
        if isinstance(device_type, xt.Device | str) and "float" not in str(device_type):
            kind = str(device_type).partition(":")[0]
            if kind not in _DEVICE_TYPES:
                raise ValueError(f"autocast: device_type must be 'cpu' or 'cuda', not {kind!r}")
        elif device_type is not None:
            if dtype is not None:
                raise TypeError("autocast: got a dtype twice")
            dtype = device_type
        if dtype is None:
            dtype = "float16" if kind == "cuda" else "bfloat16"
        chosen = _native.as_dtype(dtype)
        if enabled and not is_half(chosen) and chosen != xt.float32:
            raise TypeError(f"autocast: dtype must be float16 or bfloat16, not {chosen}")
        # Programs that let their user choose the precision pass float32 to switch it off.
        settings = (kind, chosen, cache_enabled) if enabled and is_half(chosen) else None
        super().__init__(_block, _earlier, partial(_begin, settings), _end)


def _begin(settings: tuple[str | None, DType, bool] | None) -> _Block | bool:
    if _block.get() is None:
        # Above the transforms, so that they see the casts.
        _layer.set(Layer(1, _RULES, True).__enter__())
    return _Block(*settings) if settings else False


def _end(restored: _Block | bool | None) -> None:
    if restored is None:
        _layer.get().__exit__(None, None, None)


def _mapped(cast: Callable[[Any], Any], value: Any, device: xt.Device) -> Any:
    if type(value) in (tuple, list) and value and hasattr(value[0], "__dlpack__"):
        return type(value)(_mapped(cast, x, device) for x in value)
    if not isinstance(value, Array) and hasattr(value, "__dlpack__"):
        value = xt.asarray(value, device=device)
    return cast(value)


def in_autocast_dtype(x: Any, device: xt.Device) -> Any:
    """An operand of a product, as `autocast` would have it."""
    return _mapped(block.lowered, x, device) if (block := _block.get()) else x


def _casting(
    choose: Callable[[_Block, Any], Callable[[Any], Any] | None], restores: bool = False
) -> Callable[[Callable[_P, _Result]], Callable[_P, _Result]]:
    """A decorator. `choose` gives the cast of all arguments, if any, from the first Array."""

    def decorate(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
        @wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            if not (block := _block.get()):
                return function(*args, **options)
            first = next((x for x in (*args, *options.values()) if isinstance(x, Array)), None)
            if first is None or (cast := choose(block, first)) is None:
                return function(*args, **options)
            options = {key: _mapped(cast, x, first.device) for key, x in options.items()}
            result: Any = function(*[_mapped(cast, x, first.device) for x in args], **options)
            if restores and block.concerns(first) and result.dtype != first.dtype:
                return result.astype(first.dtype)
            return result

        return call

    return decorate


autocast_to_half = _casting(lambda block, x: block.lowered)
autocast_to_float32 = _casting(lambda block, x: block.raised)
# For a function whose weights stay in float32, and whose result has the dtype of its input.
autocast_mixed = _casting(lambda block, x: block.raised, restores=True)
autocast_if_cautious = _casting(
    lambda block, x: block.raised if block.is_cautious_with(x) else None
)


# The modules that only pass a user's call on to a primitive.
_THIN = (
    "xtensor._namespace.extra.einsum",
    "xtensor._namespace.standard.elementwise_functions",
    "xtensor._namespace.standard.linear_algebra_functions",
    "xtensor._namespace.standard.statistical_functions",
    *(f"xtensor._numpy.{name}" for name in ("calls", "einsum", "folds", "products", "totals")),
)


def _block_of_user() -> _Block | None:
    """The open block, unless xtensor itself made the call, as a backward pass or `linalg` does."""
    frame: Any = sys._getframe(2)
    while frame and (module := str(frame.f_globals.get("__name__"))).startswith(_THIN):
        frame = frame.f_back
    return None if frame and module.startswith("xtensor.") else _block.get() or None


def _in_half(layer: Layer, primitive: Any, *operands: Any, **options: Any) -> Any:
    block = _block_of_user()
    if block and all(map(block.concerns, operands)):
        operands = tuple(map(block.lowered, operands))
    return layer.forward(primitive, *operands, **options)


def _in_float32(layer: Layer, primitive: Any, *operands: Any, **options: Any) -> Any:
    block = _block_of_user()
    if block and options.get("dtype") is None and any(map(block.is_cautious_with, operands)):
        operands = tuple(map(block.raised, operands))
    return layer.forward(primitive, *operands, **options)


_AMPLIFYING = "acos asin cosh exp expm1 log log10 log1p log2 pow reciprocal rsqrt sinh square tan"
_TOTALS = "sum prod cumulative_sum cumulative_prod"
_RULES = Passing(
    {_native.matmul: _in_half}
    | {getattr(ops, name): _in_float32 for name in _AMPLIFYING.split()}
    | {getattr(reductions, name): _in_float32 for name in _TOTALS.split()}
)
