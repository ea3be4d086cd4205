"""Einstein summation, as views and matrix products."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import combinations, product
from typing import NamedTuple

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, as_result, beside, convert
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.slabs import slab_size
from xtensor._namespace.common.types import ArrayLike, DType
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._native import Array, ops, reductions

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
# Labels for the axes that an ellipsis stands for, the last axis last.
_ELLIPSIS_LABELS = "".join(map(chr, range(256, 256 + _native.MAX_DIMS)))
# The time to find an order of contraction grows with the fourth power of the number of operands.
_MOST_OPERANDS = 64


class _Term(NamedTuple):
    labels: str
    array: Array

    def arranged(self, *groups: list[str]) -> Array:
        order = [self.labels.index(label) for group in groups for label in group]
        return _native.permute_dims(self.array, axes=order)

    def part(self, cuts: dict[str, slice]) -> Array:
        return self.array[(*[cuts.get(label, slice(None)) for label in self.labels], ...)]


class _Contraction(NamedTuple):
    """Two terms' product, summed over all labels but the `kept`, replaces the first."""

    first: int
    second: int
    kept: set[str]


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
    if len(operands) > _MOST_OPERANDS:
        raise ValueError(f"einsum: takes at most {_MOST_OPERANDS} operands, not {len(operands)}")
    first = as_array(next((x for x in operands if isinstance(x, Array)), operands[0]))
    arrays = [beside(first, x) for x in operands]
    dtype = _native.result_type(arrays)
    inputs, output = _parse(subscripts, arrays)
    terms = [
        _diagonals(labels, convert(x, dtype)) for labels, x in zip(inputs, arrays, strict=True)
    ]
    extents = _extents(terms)
    terms = [_without_broadcast_axes(term, extents) for term in terms]
    labels = [set(term.labels) for term in terms]
    needed = [_needed(labels, output, i) for i in range(len(terms))]
    # A half type is rounded once, so it is widened where a result on the way would be stored.
    staged = len(terms) > 2 or (len(terms) == 2 and not all(map(set.issubset, labels, needed)))
    working = widened(dtype) if staged else dtype
    terms = [_summed(term, own, working) for term, own in zip(terms, needed, strict=True)]
    steps = _plan([set(term.labels) for term in terms], output, extents)
    if len(steps) > 1:
        sizes = [_size(output, extents), *(term.array.size for term in terms)]
        lengths = _piece_lengths(steps, extents, max(4 * slab_size(first.device), *sizes))
        if lengths != extents and all(extents.values()):
            return _contract_in_pieces(terms, steps, output, extents, lengths, dtype)
    if working == dtype:
        return _contract(terms, steps, output, extents)
    terms = [_Term(t.labels, convert(t.array, working)) for t in terms]
    return as_result(convert(_contract(terms, steps, output, extents), dtype))


def _size(labels: Iterable[str], extents: dict[str, int]) -> int:
    return math.prod([extents[label] for label in labels])


def _needed(labels: list[set[str]], output: str, *leaving: int) -> set[str]:
    """The labels that the result uses, or any term but those at the positions `leaving`."""
    return set(output).union(*(own for i, own in enumerate(labels) if i not in leaving))


def _plan(labels: list[set[str]], output: str, extents: dict[str, int]) -> list[_Contraction]:
    def cost(step: _Contraction) -> tuple[bool, int]:
        return not labels[step.first] & labels[step.second], _size(step.kept, extents)

    steps = []
    while len(labels) > 1:
        choices = [
            _Contraction(i, j, (labels[i] | labels[j]) & _needed(labels, output, i, j))
            for i, j in combinations(range(len(labels)), 2)
        ]
        steps.append(best := min(choices, key=cost) if len(choices) > 1 else choices[0])
        labels[best.first] = best.kept
        del labels[best.second]
    return steps


def _piece_lengths(steps: list[_Contraction], extents: dict[str, int], most: int) -> dict[str, int]:
    """How much of each axis to take at a time, so that no product has more than `most` items."""
    lengths = dict(extents)
    for step in steps:
        while _size(step.kept, lengths) > most:
            longest = max(sorted(step.kept), key=lengths.__getitem__)
            lengths[longest] -= lengths[longest] // 2
    return lengths


def _contract(
    terms: list[_Term], steps: list[_Contraction], output: str, extents: dict[str, int]
) -> Array:
    for i, j, kept in steps:
        terms[i] = _product(terms[i], terms[j], kept, extents)
        del terms[j]
    result = terms[0].arranged(list(output))
    return result if output else result[()]


def _contract_in_pieces(
    terms: list[_Term],
    steps: list[_Contraction],
    output: str,
    extents: dict[str, int],
    lengths: dict[str, int],
    dtype: DType,
) -> Array:
    cut = [label for label in extents if lengths[label] < extents[label]]
    working = widened(dtype)
    shape = [extents[label] for label in output]
    zeros = _native.full(shape=shape, value=False, dtype=working, device=terms[0].array.device)
    total = _Term(output, zeros)
    for starts in product(*[range(0, extents[label], lengths[label]) for label in cut]):
        cuts = {c: slice(start, start + lengths[c]) for c, start in zip(cut, starts, strict=True)}
        pieces = [_Term(t.labels, convert(t.part(cuts), working)) for t in terms]
        target = total.part(cuts)
        ops.add(target, _contract(pieces, steps, output, _extents(pieces)), out=target)
    return as_result(convert(total.array, dtype))


def _parse(subscripts: str, arrays: list[Array]) -> tuple[list[str], str]:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    inputs = left.split(",")
    for term in (*inputs, right):
        if not _TERM.fullmatch(term):
            raise ValueError(f'einsum: {term!r} must be letters, with at most one "..."')
    if len(inputs) != len(arrays):
        raise ValueError(
            f"einsum: {subscripts!r} has {len(inputs)} terms for {len(arrays)} operands"
        )
    most = 0
    for k, (term, x) in enumerate(zip(inputs, arrays, strict=True)):
        hidden = x.ndim - len(term.replace("...", ""))
        if hidden < 0 or (hidden and "..." not in term):
            raise ValueError(f"einsum: {term!r} does not label the axes of shape {x.shape}")
        inputs[k] = term.replace("...", _ELLIPSIS_LABELS[len(_ELLIPSIS_LABELS) - hidden :])
        most = max(most, hidden)
    counts = Counter("".join(inputs))
    if not arrow:
        right = "..." + "".join(sorted(c for c, n in counts.items() if n == 1 and c.isascii()))
    if most and "..." not in right:
        raise ValueError(f'einsum: the result of {subscripts!r} needs a "..." for {most} axes')
    output = right.replace("...", _ELLIPSIS_LABELS[len(_ELLIPSIS_LABELS) - most :])
    for label in output:
        if label not in counts or output.count(label) > 1:
            raise ValueError(
                f"einsum: {label!r} must be in an operand, and only once in the result"
            )
    return inputs, output


def _diagonals(labels: str, x: Array) -> _Term:
    """Take the diagonal for each label that is repeated, as in "ii"."""
    while repeated := [label for label in labels if labels.count(label) > 1]:
        label = repeated[0]
        axes = labels.index(label), labels.rindex(label)
        if x.shape[axes[0]] != x.shape[axes[1]]:
            raise ValueError(f"einsum: axes {label!r} of shape {x.shape} differ in length")
        x = _native.diagonal(moveaxis(x, axes, (-2, -1)))
        labels = "".join(c for i, c in enumerate(labels) if i not in axes) + label
    return _Term(labels, x)


def _extents(terms: list[_Term]) -> dict[str, int]:
    extents: dict[str, int] = {}
    for labels, x in terms:
        for label, extent in zip(labels, x.shape, strict=True):
            if extents.get(label, 1) == 1:
                extents[label] = extent
            elif extent not in (1, extents[label]):
                shown = label if label.isascii() else "..."
                raise ValueError(f"einsum: {shown!r} has lengths {extents[label]} and {extent}")
    return extents


def _without_broadcast_axes(term: _Term, extents: dict[str, int]) -> _Term:
    kept = [c for c, n in zip(term.labels, term.array.shape, strict=True) if n == extents[c]]
    return _Term("".join(kept), term.array.reshape([extents[label] for label in kept]))


def _summed(term: _Term, needed: set[str], dtype: DType) -> _Term:
    axes = tuple(i for i, label in enumerate(term.labels) if label not in needed)
    if not axes:
        return term
    labels = "".join(label for label in term.labels if label in needed)
    return _Term(labels, reductions.sum(term.array, axis=axes, dtype=dtype))


def _product(a: _Term, b: _Term, needed: set[str], extents: dict[str, int]) -> _Term:
    shared = [label for label in a.labels if label in b.labels]
    batch, inner = [c for c in shared if c in needed], [c for c in shared if c not in needed]
    rows, columns = ([c for c in term.labels if c not in shared] for term in (a, b))

    def stack(term: _Term, *sides: list[str]) -> Array:
        sizes = [math.prod(extents[label] for label in side) for side in sides]
        return term.arranged(batch, *sides).reshape([extents[c] for c in batch] + sizes)

    left, right = stack(a, rows, inner), stack(b, inner, columns)
    labels = "".join(batch + rows + columns)
    result = left @ right if inner else left * right
    return _Term(labels, result.reshape([extents[c] for c in labels]))
