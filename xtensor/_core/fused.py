"""Fused ops: compositions of primitives for which a back end may have one kernel."""

from collections.abc import Callable, Collection, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, get_type_hints

from xtensor import _native
from xtensor._core.broadcasts import cast_from
from xtensor._core.primitive import Signature, signature_of
from xtensor._native import REAL_FLOATING, Array, Primitive

if TYPE_CHECKING:
    _Base = Primitive[..., Any]
else:
    _Base = Primitive


def empty_like(x: Array, shape: int | Sequence[int] | None = None) -> Array:
    """Room for a result with x's dtype and device, and by default its shape."""
    return _native.empty(shape=x.shape if shape is None else shape, dtype=x.dtype, device=x.device)


def empty_widened(x: Array, shape: int | Sequence[int]) -> Array:
    """Room for what a kernel keeps in the precision that it computes `x` in."""
    dtype = x.dtype if x.itemsize > 2 else "float32"
    return _native.empty(shape=shape, dtype=dtype, device=x.device)


class FusedOp(_Base):
    """A primitive that runs its back end's kernel of the same name, or else its composite form.

    The composite gives the name, the operands and the options. A kernel gets them and the results
    by name, as a `FusedCall`. It can take ints, floats and named tuples of ints as options.

    - `outputs` names the results.
    - `notes` names further ones that only a kernel gives, and `flag` a bool that it sets. A call
      returns these after the outputs, or None for each if the composite ran.
    - `allocate(*operands, **options)` makes the outputs and notes, by name. By default there is
      one, like the first operand.
    - `supports(*operands, **options)` says whether the kernels take a call. None takes an empty
      first operand.
    - `writes` names the operands that it changes in place. The kernels take only dense ones.
    - Other operands reach a kernel dense, unless it is `strided`.
    - Without a kernel for it, a half type is computed in float32, unless the composite is `exact`.
    """

    def __init__(
        self,
        composite: Callable[..., Any],
        outputs: tuple[str, ...] = ("y",),
        notes: tuple[str, ...] = (),
        flag: str | None = None,
        allocate: Callable[..., dict[str, Any]] | None = None,
        supports: Callable[..., bool] | None = None,
        writes: tuple[str, ...] = (),
        strided: bool = False,
        exact: bool = False,
        dtypes: Collection[str] = REAL_FLOATING,
        signature: Signature | None = None,
    ) -> None:
        declared = signature or signature_of(composite)
        super().__init__(composite.__name__, self._run, "fused", *declared, dtypes, writes)
        self.composite, self.outputs, self._flag = composite, outputs, flag
        self.notes = (*notes, flag) if flag else notes
        self._allocate, self._supports = allocate, supports
        self._strided, self._exact = strided, exact
        self._floats = [name for name, hint in get_type_hints(composite).items() if hint is float]
        self._returned = itemgetter(*outputs, *self.notes) if outputs else lambda results: None

    def has_kernel(self, operands: tuple[Any, ...], options: Mapping[str, Any]) -> bool:
        """Whether this call would run a kernel."""
        supports = self._supports
        return _native.has_kernel(self, operands) and (
            not supports or supports(*operands, **options)
        )

    def equivalent(self, *operands: Any, **options: Any) -> Any:
        """The results of a call, from other calls."""
        dtype = operands[0].dtype
        widens = dtype.itemsize == 2 and not self._exact  # every fused op takes only floats
        if widens:
            found = self(*[cast_from(x, dtype, "float32") for x in operands], **options)
        else:
            found = self.composite(*operands, **options)
        results = dict.fromkeys(self.notes)
        for name, y in zip(self.outputs, found if type(found) is tuple else (found,), strict=False):
            results[name] = cast_from(y, "float32", dtype) if widens else y
        return self._returned(results)

    def _run(self, *operands: Any, **options: Any) -> Any:
        if not self.has_kernel(operands, options):
            return self.equivalent(*operands, **options)
        if self._allocate:
            results = self._allocate(*operands, **options)
        else:
            results = {self.outputs[0]: _native.set_scalar(empty_like(operands[0]), True)}
        for name in self._floats:  # a kernel asks for each option as an int or as a float
            options[name] = float(options[name])
        flag = _native.launch_kernel(self, results, operands, options, self._strided)
        if self._flag:
            results[self._flag] = flag
        return self._returned(results)


def fused_op(**how: Any) -> Callable[[Callable[..., Any]], FusedOp]:
    """Make a FusedOp of a composite form. The keywords are those of the class."""
    return lambda composite: FusedOp(composite, **how)
