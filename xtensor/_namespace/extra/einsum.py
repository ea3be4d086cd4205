"""Einstein summation, as views and matrix products."""

from itertools import product

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, as_result, beside, convert
from xtensor._namespace.array.precision import rounded_once
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.slabs import slab_size
from xtensor._namespace.common.types import ArrayLike, DType
from xtensor._namespace.extra.einsum_plans import (
    Arrangement,
    Plan,
    Product,
    Term,
    plan_of,
    products_of,
    size_of,
)
from xtensor._native import Array, ops, reductions


def einsum(subscripts: str, /, *operands: ArrayLike) -> Array:
    """Sums of products over labelled axes, such as `einsum("bij,bjk->bik", a, b)`.

    Without "->" the result has the labels that occur once, in alphabetical order. "..." stands for
    axes that broadcast. Operands are multiplied in pairs, that with the smallest result first, and
    in pieces if a product on the way would be much larger than the operands and the result.
    """
    if not isinstance(subscripts, str):
        raise TypeError(f"einsum: subscripts must be a string, not {type(subscripts).__name__}")
    if not operands:
        raise ValueError("einsum: needs at least one operand")
    # A product amplifies no rounding, so an array of integers alone calls for no doubles.
    if _native.needs_double(operands, None) and not all(isinstance(x, Array) for x in operands):
        return rounded_once(einsum, subscripts, *operands)
    first = as_array(next((x for x in operands if isinstance(x, Array)), operands[0]))
    arrays = [beside(first, x) for x in operands]
    dtype = _native.result_type(arrays)
    return carry_out(plan_of(subscripts, *[x.shape for x in arrays]), arrays, dtype)


def carry_out(plan: Plan, arrays: list[Array], dtype: DType) -> Array:
    """The Einstein sum of these arrays, in a dtype that they are cast to."""
    terms, steps = plan.terms, len(plan.steps)
    # A half type is rounded once, so it is widened where a result on the way would be stored.
    is_staged = steps > 1 or (steps == 1 and (terms[0].summed or terms[1].summed))
    working = widened(dtype) if is_staged else dtype
    arrays = [_prepared(x, terms[i], dtype, working) for i, x in enumerate(arrays)]
    if not steps:
        x = _native.permute_dims(arrays[0], axes=list(map(terms[0].labels.index, plan.output)))
        return x if plan.output else x[()]
    if steps > 1:
        sizes = [size_of(plan.output, plan.extents), *[x.size for x in arrays]]
        lengths = _piece_lengths(plan, max(4 * slab_size(arrays[0].device), *sizes))
        if lengths != plan.extents and all(plan.extents.values()):
            return as_result(convert(_contract_in_pieces(plan, arrays, lengths, working), dtype))
    if working == dtype:
        return _contract(arrays, plan.products)
    result = _contract([convert(x, working) for x in arrays], plan.products)
    return as_result(convert(result, dtype))


def _prepared(x: Array, term: Term, dtype: DType, working: DType) -> Array:
    for pair in term.diagonals:
        others = [axis for axis in range(x.ndim) if axis not in pair]
        x = _native.diagonal(_native.permute_dims(x, axes=[*others, *pair]))
    if x.dtype != dtype:
        x = _native.astype(x, dtype=dtype)
    if term.shape is not None:
        x = _native.reshape(x, shape=term.shape)
    return reductions.sum(x, axis=term.summed, dtype=working) if term.summed else x


def _arranged(x: Array, arrangement: Arrangement) -> Array:
    axes, shape = arrangement
    if axes is not None:
        x = _native.permute_dims(x, axes=axes)
    return x if shape is None else _native.reshape(x, shape=shape)


def _matmul(a: Array, b: Array) -> Array:
    # Many dot products are slow as matrix products if their vectors are strided.
    are_dots = a.ndim > 2 and a.shape[-2] == b.shape[-1] == 1 and a.itemsize > 2
    if are_dots and a.shape == b.mT.shape and min(a.strides[-1], b.strides[-2]) > a.itemsize:
        return reductions.sum(a * b.mT, axis=-1, keepdims=True, dtype=a.dtype)
    return _native.matmul(a, b)


def _contract(arrays: list[Array], products: list[Product]) -> Array:
    for first, second, left, right, sums, shape, axes in products:
        multiply = _matmul if sums else ops.multiply
        x = multiply(_arranged(arrays[first], left), _arranged(arrays.pop(second), right))
        if shape is not None:
            x = _native.reshape(x, shape=shape)
        arrays[first] = x if axes is None else _native.permute_dims(x, axes=axes)
    return arrays[0]


def _piece_lengths(plan: Plan, most: int) -> dict[str, int]:
    """How much of each axis to take at a time, so that no product has more than `most` items."""
    lengths = dict(plan.extents)
    for step in plan.steps:
        while size_of(step.kept, lengths) > most:
            longest = max(sorted(step.kept), key=lengths.__getitem__)
            lengths[longest] -= lengths[longest] // 2
    return lengths


def _part(x: Array, labels: str, cuts: dict[str, slice]) -> Array:
    return x[(*[cuts.get(label, slice(None)) for label in labels], ...)]


def _contract_in_pieces(
    plan: Plan, arrays: list[Array], lengths: dict[str, int], dtype: DType
) -> Array:
    terms, output, extents, steps, _ = plan
    cut = [label for label in extents if lengths[label] < extents[label]]
    shape = [extents[label] for label in output]
    total = _native.full(shape=shape, value=False, dtype=dtype, device=arrays[0].device)
    for starts in product(*[range(0, extents[label], lengths[label]) for label in cut]):
        cuts = {c: slice(start, start + lengths[c]) for c, start in zip(cut, starts, strict=True)}
        taken = extents | {c: min(cuts[c].stop, extents[c]) - cuts[c].start for c in cut}
        pieces = [convert(_part(x, terms[i].labels, cuts), dtype) for i, x in enumerate(arrays)]
        target = _part(total, output, cuts)
        ops.add(target, _contract(pieces, products_of(terms, steps, output, taken)), out=target)
    return total
