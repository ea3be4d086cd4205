"""Mixed precision: within a block, products run in a half type and delicate ops in float32.

The functions of `nn` say by a decorator what they want. Operators and the namespace's functions
know nothing of this, and are reached by a layer.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, wraps
from inspect import signature
from typing import Any, ParamSpec, Self, TypeGuard, TypeVar

import xtensor as xt
from xtensor import _native
from xtensor._core.broadcasts import cast_distinct
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.dtypes import is_half
from xtensor._namespace.common.types import DType, DTypeLike
from xtensor._native import Array, Layer, ops, reductions
from xtensor.autograd._layers import Passing
from xtensor.autograd._mode import _Decorating, muted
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
    """What the open `autocast` blocks ask for: a half type for each kind of device that has one."""

    dtypes: dict[str, DType]
    caches: bool
    copies: dict[tuple[Any, ...], _Copy] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.dtypes)

    def dtype_for(self, x: object) -> DType | None:
        """The half type, if this is an array that may be cast."""
        if not isinstance(x, Array) or not (x.dtype == xt.float32 or is_half(x.dtype)):
            return None
        return self.dtypes.get(_kind_of(x.device))

    def lowered(self, x: Any) -> Any:
        if (dtype := self.dtype_for(x)) is None or x.dtype == dtype:
            return x
        if not (self.caches and isinstance(x, Parameter)) or _native.is_shared(x):
            return cast_distinct(x, dtype)
        key = _native.storage_serial(x), id(x), x.requires_grad and not muted.get()
        if key in self.copies and (values := self.copies[key].values) is not None:
            return values
        values = cast_distinct(x, dtype)
        if not _native.has_layers(values):  # a recorded cast would serve only one backward pass
            self.copies[key] = _Copy(x, values)
        return values

    def raised(self, x: Any) -> Any:
        is_cast = self.dtype_for(x) is not None and x.itemsize == 2
        return cast_distinct(x, xt.float32) if is_cast else x

    def is_cautious_with(self, x: Any) -> bool:
        """Whether ops that amplify run in float32: float16 overflows early, and a GPU has time."""
        dtype = self.dtype_for(x)
        return dtype is not None and (dtype == xt.float16 or x.device != "cpu")


def _kind_of(device: object) -> str:
    return str(device).partition(":")[0]


_block: ContextVar[_Block | None] = ContextVar("xtensor.autocast", default=None)
_earlier: ContextVar[Any] = ContextVar("xtensor.earlier_autocast")
_layer: ContextVar[Layer] = ContextVar("xtensor.autocast_layer")


class autocast(_Decorating):
    """Mixed precision within a `with` block, a function or a generator, for this thread or task.

    Linear layers, convolutions, attention and matrix products cast their float32 operands to
    `dtype`, and losses run in float32. Parameters and their gradients keep their dtype. The first
    argument may be the dtype. By default that is the enclosing block's, or else float16 for "cuda"
    and bfloat16 otherwise.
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
            kind = _kind_of(device_type)
            require_choice("autocast", "device_type", kind, *_DEVICE_TYPES)
        elif device_type is not None:
            if dtype is not None:
                raise TypeError("autocast: got a dtype twice")
            dtype = device_type
        chosen = None if dtype is None else _native.as_dtype(dtype)
        if chosen is not None and not is_half(chosen):
            # Programs that let their user choose the precision pass float32 to switch it off.
            if enabled and chosen != xt.float32:
                raise TypeError(f"autocast: dtype must be float16 or bfloat16, not {chosen}")
            enabled = False
        self._arguments = kind, chosen, bool(enabled), bool(cache_enabled)
        super().__init__(_block, _earlier, partial(_begin, *self._arguments), _end)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), self._arguments


def _begin(kind: str | None, dtype: DType | None, enabled: bool, caches: bool) -> _Block:
    outer = _block.get()
    dtypes = dict(outer.dtypes) if outer else {}
    usual = xt.float16 if kind == "cuda" else xt.bfloat16
    for each in (kind,) if kind else _DEVICE_TYPES:
        inherited = dtypes.pop(each, usual)
        if enabled:
            dtypes[each] = inherited if dtype is None else dtype
    if outer is None:
        # Above the transforms, so that they see the casts.
        _layer.set(Layer(1, _RULES, True).__enter__())
    return _Block(dtypes, caches)


def _end(restored: _Block | None) -> None:
    if restored is None:
        _layer.get().__exit__(None, None, None)


def is_autocast(x: object) -> TypeGuard[Array]:
    """Whether this is an array whose dtype `autocast` is in charge of."""
    return (block := _block.get()) is not None and block.dtype_for(x) is not None


def _cast(cast: Callable[[Any], Any], value: Any, device: xt.Device) -> Any:
    is_foreign = not isinstance(value, Array) and hasattr(value, "__dlpack__")
    return cast(xt.asarray(value, device=device) if is_foreign else value)


def raised_by_autocast(x: Any) -> Any:
    """`x`, in float32 if it is a half type that `autocast` is in charge of."""
    return block.raised(x) if (block := _block.get()) else x


def _casting(
    choose: Callable[[_Block, Any], Callable[[Any], Any] | None],
) -> Callable[[Callable[_P, _Result]], Callable[_P, _Result]]:
    """A decorator. `choose` gives the cast of all arguments, if any, from the first Array."""

    def decorate(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
        @wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            if (block := _block.get()) is None:
                return function(*args, **options)
            first = next((x for x in (*args, *options.values()) if isinstance(x, Array)), None)
            if first is None or (cast := choose(block, first)) is None:
                return function(*args, **options)
            options = {key: _cast(cast, x, first.device) for key, x in options.items()}
            return function(*[_cast(cast, x, first.device) for x in args], **options)

        return call

    return decorate


autocast_to_half = _casting(lambda block, x: block.lowered)
autocast_to_float32 = _casting(lambda block, x: block.raised)
autocast_if_cautious = _casting(
    lambda block, x: block.raised if block.is_cautious_with(x) else None
)


def autocast_mixed(norm: Callable[_P, Array]) -> Callable[_P, Array]:
    """Let a norm take an input and weights of different dtypes, and give that of the input."""
    parameters = signature(norm)

    @wraps(norm)
    def call(*args: _P.args, **options: _P.kwargs) -> Array:
        if (block := _block.get()) is None:
            return norm(*args, **options)
        bound = parameters.bind(*args, **options)
        given = bound.arguments
        # Running statistics are written to, and so must not be replaced by casts.
        names = [name for name in ("input", "weight", "bias") if is_autocast(given.get(name))]
        dtypes = [given[name].dtype for name in names]
        if "input" not in names or len(set(dtypes)) == 1:
            return norm(*args, **options)
        given.update({name: block.raised(given[name]) for name in names})
        return norm(*bound.args, **bound.kwargs).astype(dtypes[0], copy=False)

    return call


# The modules that only pass a user's call on to a primitive.
_THIN = (
    "xtensor._namespace.extra.einsum",
    "xtensor._namespace.standard.elementwise_functions",
    "xtensor._namespace.standard.linear_algebra_functions",
    "xtensor._namespace.standard.statistical_functions",
    "xtensor._namespace.common.defaults",
    *(f"xtensor._numpy.{name}" for name in ("calls", "dispatch", "einsum", "folds")),
    *(
        f"xtensor._numpy.{name}"
        for name in ("products", "totals", "ufunc_calls", "ufunc_class", "ufunc_products")
    ),
)


def _block_of_user() -> _Block | None:
    """The open block, unless xtensor itself made the call, as a backward pass or `linalg` does."""
    frame: Any = sys._getframe(2)
    while frame and (module := str(frame.f_globals.get("__name__"))).startswith(_THIN):
        frame = frame.f_back
    return None if frame and module.startswith("xtensor.") else _block.get() or None


def _in_half(layer: Layer, primitive: Any, *operands: Any, **options: Any) -> Any:
    block = _block_of_user()
    if block and all(map(is_autocast, operands)):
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
