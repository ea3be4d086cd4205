"""Fused ops: compositions of primitives for which a back end may have one kernel."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from xtensor import _native
from xtensor._core.broadcasts import cast_distinct
from xtensor._core.primitive import Signature, signature_of
from xtensor._native import REAL_FLOATING, Array, Primitive

if TYPE_CHECKING:
    _Base = Primitive[..., Any]
else:
    _Base = Primitive


def like(x: Array, shape: int | Sequence[int] | None = None) -> Array:
    """Room for a result with x's dtype and device, and by default its shape."""
    return _native.empty(shape=x.shape if shape is None else shape, dtype=x.dtype, device=x.device)


def working_like(x: Array, shape: int | Sequence[int]) -> Array:
    """Room for what a kernel keeps in the precision that it computes `x` in."""
    dtype = x.dtype if x.itemsize > 2 else "float32"
    return _native.empty(shape=shape, dtype=dtype, device=x.device)


class FusedOp(_Base):
    """A primitive that runs its back end's kernel of the same name, or else its composite form.

    The composite gives the name, the operands and the options. An option is an int, a float or a
    named tuple of ints. The kernel gets all arguments and results by name, as a `FusedCall`. Half
    types for which there is no kernel are computed in float32, so no composite sees one.

    `results` and `suits` are called with the arguments of the call.

    - `results` allocates what the kernel fills, by name: by default `y`, like the first operand.
    - `notes` names the last of those, which are by-products that the composite leaves out. A call
      then gives None for them. The note `flag` is no array, but a bool that the kernel sets.
    - `suits` says whether the kernels take these arguments. They take no empty first operand.
    - `writes` names the operands that it changes in place. The kernels take only dense ones.
    - Other operands reach the kernel dense, unless it is `strided`.
    """

    def __init__(
        self,
        composite: Callable[..., Any],
        results: Callable[..., dict[str, Array | None]] | None = None,
        notes: tuple[str, ...] = (),
        suits: Callable[..., bool] | None = None,
        writes: tuple[str, ...] = (),
        strided: bool = False,
        dtypes: Collection[str] = REAL_FLOATING,
        signature: Signature | None = None,
    ) -> None:
        declared = signature or signature_of(composite)
        super().__init__(composite.__name__, self._run, "fused", *declared, dtypes, writes)
        self.composite, self.notes = composite, notes
        self._results, self._suits, self._strided = results, suits, strided
        self._floats = [name for name, kind in composite.__annotations__.items() if kind is float]

    def has_kernel(self, operands: tuple[Any, ...], options: Mapping[str, Any]) -> bool:
        """Whether this call would run a kernel."""
        suits = self._suits
        return _native.has_kernel(self, operands) and (not suits or suits(*operands, **options))

    def equivalent(self, *operands: Any, **options: Any) -> Any:
        """The results of a call, from other calls."""
        dtype = operands[0].dtype
        if dtype.itemsize == 2:
            wide = [_cast(x, dtype, "float32") for x in operands]
            found = self(*wide, **options)
            several = found[: len(found) - len(self.notes)] if type(found) is tuple else (found,)
            results = [_cast(y, "float32", dtype) for y in several]
        else:
            found = self.composite(*operands, **options)
            results = list(found) if type(found) is tuple else [found]
        return _packed(results + [None] * len(self.notes))

    def _run(self, *operands: Any, **options: Any) -> Any:
        if not self.has_kernel(operands, options):
            return self.equivalent(*operands, **options)
        if self._results:
            results = self._results(*operands, **options)
        else:
            results = {"y": _native.set_scalar(like(operands[0]), True)}
        for name in self._floats:  # a kernel would read an int's bits
            options[name] = float(options[name])
        flag = _native.launch_kernel(self, results, operands, options, self._strided)
        return _packed([*results.values(), flag] if "flag" in self.notes else [*results.values()])


def _cast(x: Any, source: Any, target: Any) -> Any:
    return cast_distinct(x, target) if isinstance(x, Array) and x.dtype == source else x


def _packed(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results) or None


def fused_op(
    **how: Any,
) -> Callable[[Callable[..., Any]], FusedOp]:
    """Make a FusedOp of a composite form. The keywords are those of the class."""
    return lambda composite: FusedOp(composite, **how)
