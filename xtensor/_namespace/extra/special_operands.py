"""Gives a composed special function the conversions, the rounding and the `out=` of an op."""

from collections.abc import Callable, Sequence
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, asarray, convert
from xtensor._namespace.array.precision import rounded_once
from xtensor._namespace.common.dtypes import floating_dtype, widened
from xtensor._namespace.common.types import PYTHON_SCALARS, DType
from xtensor._native import Array, ops


def composed(
    name: str,
    formula: Callable[..., Array],
    operands: Sequence[Any],
    out: Array | None,
    *,
    takes_complex: bool = False,
    working: DType | None = None,
) -> Array:
    """`formula` of the operands as arrays of one floating dtype, rounded once at the end.

    That dtype is `working`, for a formula that magnifies its rounding errors, and by default the
    result's, with half types widened.
    """
    if _native.needs_double((out, *operands), None):
        return rounded_once(
            composed, name, formula, operands, out, takes_complex=takes_complex, working=working
        )
    device = next((x.device for x in (*operands, out) if isinstance(x, Array)), None)
    given = tuple(
        x if isinstance(x, Array) or type(x) in PYTHON_SCALARS else asarray(x, device=device)
        for x in operands
    )
    dtype = floating_dtype(_native.result_type(given))
    if dtype.kind == "c" and not takes_complex:
        raise TypeError(f"{name}: not defined for {dtype}")
    working = widened(dtype) if working is None else working
    arrays = [
        convert(x, working) if isinstance(x, Array) else asarray(x, dtype=working, device=device)
        for x in given
    ]
    result = convert(formula(*arrays), dtype)
    return as_result(result) if out is None else ops.copy(result, out=out)
