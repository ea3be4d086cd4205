"""Einstein summation, with NumPy's two notations and its options."""

from operator import index
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from xtensor import _native
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.extra.einsum import carry_out
from xtensor._namespace.extra.einsum_plans import plan_of
from xtensor._native import Array
from xtensor._numpy import operands as converting
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast
from xtensor._numpy.results import copied, into, is_fortran, order_letter

__all__ = ["einsum"]

_LETTERS = ascii_uppercase + ascii_lowercase


def _letter(label: Any) -> str:
    if label is Ellipsis:
        return "..."
    if not 0 <= index(label) < len(_LETTERS):
        raise ValueError(f"einsum: subscript is not within the valid range [0, 52): {label}")
    return _LETTERS[label]


def _subscripts_and_values(arguments: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """From a string and the operands, or from operands that alternate with lists of labels."""
    if len(arguments) < 2:
        raise ValueError("einsum: needs subscripts and at least one operand")
    if isinstance(arguments[0], str):
        return arguments[0], arguments[1:]
    if isinstance(arguments[0], bytes):
        return arguments[0].decode(), arguments[1:]
    subscripts = ",".join(["".join(map(_letter, labels)) for labels in arguments[1::2]])
    if len(arguments) % 2:
        subscripts += "->" + "".join(map(_letter, arguments[-1]))
    return subscripts, arguments[:-1:2]


def _check_options(count: int, out: Any, optimize: Any, order: Any, casting: Any) -> None:
    if out is not None and not hasattr(out, "dtype"):
        raise TypeError(f"einsum: out must be an array, not {type(out).__name__}")
    if isinstance(optimize, list | tuple) and optimize and optimize[0] == "einsum_path":
        left = count - sum(len(step) - 1 for step in optimize[1:])
        if left != 1:
            raise RuntimeError(f"einsum: the path {optimize} leaves {left} operands, not one")
    order_letter(order)
    require_choice("einsum", "casting", casting, "no", "equiv", "safe", "same_kind", "unsafe")


def _in_order(x: Array, order: Any, arrays: list[Array]) -> Array:
    letter = order_letter(order, "K")
    if letter == "A":
        letter = "F" if all(map(is_fortran, arrays)) else "C"
    if letter == "K" or (x.is_contiguous if letter == "C" else is_fortran(x)):
        return x
    return copied(x, letter)


@native
def einsum(
    *operands: Any,
    out: Any = None,
    optimize: Any = False,
    dtype: Any = None,
    order: Any = "K",
    casting: Any = "safe",
) -> Array:
    """Sums of products over labelled axes: `einsum("ij,j->i", a, b)`, or with lists of labels.

    One operand of which nothing is summed gives a view. The order of the products is always
    planned, whatever `optimize` says.
    """
    subscripts, values = _subscripts_and_values(operands)
    arrays = [converting.movable(values[0])] if len(values) == 1 else converting.operands(*values)
    plan = plan_of(subscripts, *[x.shape for x in arrays])
    if out is not None or optimize or order != "K" or casting != "safe":
        _check_options(len(arrays), out, optimize, order, casting)
    common = converting.optional_dtype(dtype)
    if len(arrays) == 1:
        if plan.is_view and out is None:
            return carry_out(plan, arrays, arrays[0].dtype)
        converting.operand(arrays[0])  # float8 is only moved
    target = [] if out is None else [converting.destination(out)]
    common = _native.result_type(arrays + target) if common is None else common
    if dtype is not None or casting != "safe":
        arrays = [cast(x, common, casting) for x in arrays]
    result = carry_out(plan, arrays, common)
    if out is None:
        return result if order == "K" else _in_order(result, order, arrays)
    if optimize and casting == "safe" and len(arrays) > 1:
        casting = "unsafe"  # NumPy's planned products are assigned to `out`
    written: Array = into(out, result, casting)
    return written
