"""The steps of an Einstein sum, which follow from its subscripts and the shapes alone."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from xtensor._namespace.common.types import Shape
from xtensor._native import MAX_DIMS

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
# Labels for the axes that an ellipsis stands for, the last axis last.
_ELLIPSIS_LABELS = "".join(map(chr, range(256, 256 + MAX_DIMS)))
# The time to find an order of contraction grows with the fourth power of the number of operands.
_MOST_OPERANDS = 64


class Term(NamedTuple):
    """What is done to one operand before any product, in this order."""

    diagonals: list[tuple[int, int]]  # pairs of axes, each of which becomes one last axis
    shape: Shape | None  # without the axes that broadcast, if there are any
    summed: tuple[int, ...]  # the axes that nothing else uses
    labels: str  # of what is left


class Contraction(NamedTuple):
    """Two terms' product, summed over all labels but the `kept`, replaces the first."""

    first: int
    second: int
    kept: set[str]


class Arrangement(NamedTuple):
    """A permutation and then a change of shape. Each is None if it would change nothing."""

    axes: Sequence[int] | None
    shape: Sequence[int] | None


class Product(NamedTuple):
    """A Contraction as a matrix product, or if nothing is summed as an elementwise one."""

    first: int
    second: int
    left: Arrangement
    right: Arrangement
    sums: bool
    shape: Sequence[int] | None  # with an axis for each label, if the product has not
    axes: Sequence[int] | None  # a permutation after that


class Plan(NamedTuple):
    terms: list[Term]
    output: str
    extents: dict[str, int]
    steps: list[Contraction]
    products: list[Product]

    @property
    def is_view(self) -> bool:
        return not self.steps and not self.terms[0].summed


@lru_cache(maxsize=256)
def plan_of(subscripts: str, *shapes: Shape) -> Plan:
    """The plan is remembered, and so must not be changed."""
    if len(shapes) > _MOST_OPERANDS:
        raise ValueError(f"einsum: takes at most {_MOST_OPERANDS} operands, not {len(shapes)}")
    inputs, output = _parse(subscripts, shapes)
    diagonals, lengths = zip(*map(_diagonals, inputs, shapes), strict=True)
    extents = _extents(lengths)
    full = [[label for label, n in own.items() if n == extents[label]] for own in lengths]
    used, terms = list(map(set, full)), []
    for i, labels in enumerate(full):
        needed = _needed(used, output, i)
        shape = tuple([extents[c] for c in labels]) if len(labels) < len(lengths[i]) else None
        summed = tuple([axis for axis, label in enumerate(labels) if label not in needed])
        terms.append(
            Term(diagonals[i], shape, summed, "".join(filter(needed.__contains__, labels)))
        )
    steps = _order([set(term.labels) for term in terms], output, extents)
    return Plan(terms, output, extents, steps, products_of(terms, steps, output, extents))


def size_of(labels: Iterable[str], extents: dict[str, int]) -> int:
    return math.prod([extents[label] for label in labels])


def _parse(subscripts: str, shapes: Sequence[Shape]) -> tuple[list[str], str]:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    inputs = left.split(",")
    for term in (*inputs, right):
        if not _TERM.fullmatch(term):
            raise ValueError(f'einsum: {term!r} must be letters, with at most one "..."')
    if len(inputs) != len(shapes):
        raise ValueError(
            f"einsum: {subscripts!r} has {len(inputs)} terms for {len(shapes)} operands"
        )
    most = 0
    for k, (term, shape) in enumerate(zip(inputs, shapes, strict=True)):
        hidden = len(shape) - len(term.replace("...", ""))
        if hidden < 0 or (hidden and "..." not in term):
            raise ValueError(f"einsum: {term!r} does not label the axes of shape {shape}")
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


def _diagonals(labels: str, shape: Shape) -> tuple[list[tuple[int, int]], dict[str, int]]:
    """The diagonals for labels that are repeated, as in "ii", and the axes that then remain."""
    lengths: dict[str, int] = {}
    for label, length in zip(labels, shape, strict=True):
        if lengths.setdefault(label, length) != length:
            raise ValueError(f"einsum: axes {label!r} of shape {shape} differ in length")
    pairs = []
    while repeated := [label for label in labels if labels.count(label) > 1]:
        label = repeated[0]
        pairs.append(pair := (labels.index(label), labels.rindex(label)))
        labels = "".join(c for i, c in enumerate(labels) if i not in pair) + label
    return pairs, {label: lengths[label] for label in labels}


def _extents(lengths: Iterable[dict[str, int]]) -> dict[str, int]:
    extents: dict[str, int] = {}
    for own in lengths:
        for label, extent in own.items():
            if extents.get(label, 1) == 1:
                extents[label] = extent
            elif extent not in (1, extents[label]):
                shown = label if label.isascii() else "..."
                raise ValueError(f"einsum: {shown!r} has lengths {extents[label]} and {extent}")
    return extents


def _needed(labels: list[set[str]], output: str, *leaving: int) -> set[str]:
    """The labels that the result uses, or any term but those at the positions `leaving`."""
    return set(output).union(*(own for i, own in enumerate(labels) if i not in leaving))


def _order(labels: list[set[str]], output: str, extents: dict[str, int]) -> list[Contraction]:
    def cost(step: Contraction) -> tuple[bool, int]:
        return not labels[step.first] & labels[step.second], size_of(step.kept, extents)

    steps = []
    while len(labels) > 1:
        choices = [
            Contraction(i, j, (labels[i] | labels[j]) & _needed(labels, output, i, j))
            for i, j in combinations(range(len(labels)), 2)
        ]
        steps.append(best := min(choices, key=cost))
        labels[best.first] = best.kept
        del labels[best.second]
    return steps


def products_of(
    terms: list[Term], steps: list[Contraction], output: str, extents: dict[str, int]
) -> list[Product]:
    """How to take each step on axes of these lengths. The last gives the axes of `output`."""

    def arrangement(labels: str, groups: Sequence[str]) -> Arrangement:
        """To one axis for each group of labels."""
        axes = [labels.index(label) for label in "".join(groups)]
        shape = [size_of(group, extents) for group in groups]
        is_same = shape == [extents[labels[axis]] for axis in axes]
        return Arrangement(None if axes == sorted(axes) else axes, None if is_same else shape)

    held, products = [term.labels for term in terms], []
    for first, second, kept in steps:
        a, b = held[first], held.pop(second)
        inner = "".join(label for label in a if label not in kept)
        batch = "".join(label for label in a if label in b and label in kept)
        rows, columns = ("".join(c for c in x if c not in inner + batch) for x in (a, b))
        if inner:
            labels = batch + rows + columns
            left = [*batch, rows, inner] if batch or rows else [inner]
            right = [*batch, inner, columns] if batch or columns else [inner]
            is_grouped = max(len(rows), len(columns)) > 1 or (batch and not (rows and columns))
            shape = [extents[label] for label in labels] if is_grouped else None
        else:
            labels, shape = "".join(c for c in dict.fromkeys(output + a + b) if c in kept), None
            left, right = ([c if c in x else "" for c in labels] for x in (a, b))
        held[first] = labels
        turned = arrangement(labels, output).axes if len(held) == 1 else None
        sides = arrangement(a, left), arrangement(b, right)
        products.append(Product(first, second, *sides, bool(inner), shape, turned))
    return products
