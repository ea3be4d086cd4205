"""The linear layer. As one primitive, it is one call to record, and adds its bias in place."""

from xtensor._core.primitive import primitive
from xtensor._namespace.standard.manipulation_functions import as_rows
from xtensor._native import REAL_FLOATING, Array
from xtensor.autograd._derivatives import Derivatives, Half
from xtensor.autograd._live import known, mask_of, reduced_to
from xtensor.autograd._masking import Lives, Masking, Step, rows_and_columns
from xtensor.autograd._tape import define


@primitive("linear", "product", REAL_FLOATING)
def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    y = x @ weight.T
    if bias is not None:
        y += bias
    return y


def _mask(step: Step) -> Lives:
    if mask_of(step.live) is None:
        return {}
    rows, columns = rows_and_columns(step.live, max(len(step.shape), 2))
    if columns is not None:
        columns = reduced_to(columns, step.shape[-1:])
    filters = None if columns is None else columns[:, None]
    step.clear("x", rows)
    step.clear("weight", filters)
    return {"x": known(rows), "weight": known(filters), "bias": known(columns)}


define(
    linear,
    Derivatives(
        x=lambda g, weight: g @ weight,
        weight=lambda g, x: as_rows(g).T @ as_rows(x),
        bias=lambda g: g,
        half=Half.NATIVE,
        masking=Masking(_mask, by_lines=True),
    ),
)
