"""Whole Jacobians and Hessians: many directions at a time under the layer of `vmap`.

A direction selects one element, so an infinite slope elsewhere must not reach its derivatives. The
masks for that would double the work, and can only turn NaN into a number. So a chunk of directions
is first taken without them, and again if it holds NaN.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from operator import index
from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_operand, as_result
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.dtypes import is_floating
from xtensor._native import Array, Node
from xtensor.autograd._batching import Batching, with_batching
from xtensor.autograd._custom_call import NoDerivativeError
from xtensor.autograd._gradients import grad
from xtensor.autograd._graph import ancestry
from xtensor.autograd._implicit_detach import is_transformed
from xtensor.autograd._jvp import Pushforward, push_forward
from xtensor.autograd._leaves import require_differentiable
from xtensor.autograd._live import from_mask
from xtensor.autograd._reruns import Reruns
from xtensor.autograd._tangents import OverBudget, Tangent, Tangents
from xtensor.autograd._trace import Trace
from xtensor.autograd._trees import flatten, unflatten
from xtensor.autograd._wrapping import (
    Argnums,
    Parameters,
    at_arguments,
    named_like,
    require_function,
)

# What the tangents or gradients of one chunk may take, about.
CHUNK_BYTES = 128 << 20
# With so few inputs, forward mode costs less than a look at the size of the result.
_FEW_INPUTS = 4


class _Problem(NamedTuple):
    name: str
    function: Callable[..., Any]
    primals: tuple[Any, ...]
    has_aux: bool
    chunk_size: int | None

    def trace(self) -> Trace:
        return Trace(self.name, self.function, self.primals, self.has_aux)

    def inputs(self) -> list[Array]:
        arrays = [*map(as_operand, flatten(self.primals))]
        for x in arrays:
            require_differentiable(self.name, x)
        return arrays


class _Jacobian(NamedTuple):
    value: Any
    blocks: list[list[Array]]  # by each array of the value, and then of the arguments
    aux: Any


class _Directions:
    """The elements of some arrays, numbered in one row. A complex one has two directions."""

    def __init__(self, arrays: list[Array]) -> None:
        self.arrays = arrays
        counts = [x.size * (1 + (x.dtype.kind == "c")) * is_floating(x.dtype) for x in arrays]
        self.ranges = [*pairwise(accumulate(counts, initial=0))]
        self.count = sum(counts)

    def units(self, start: int, stop: int) -> Iterator[Array | None]:
        """For each array, the batch of these unit vectors, or None if none lies in it."""
        for x, (first, last) in zip(self.arrays, self.ranges, strict=True):
            low, high = max(start, first), min(stop, last)
            if low >= high:
                yield None
                continue
            units = xt.zeros((stop - start, *x.shape), dtype=x.dtype, device=x.device)
            size = x.real.itemsize
            width = (last - first) * size
            ones = _native.as_strided(
                units,
                shape=(high - low,),
                strides=(width + size,),
                offset=(low - start) * width + (low - first) * size,
                dtype=x.real.dtype,
            )
            _native.assign(ones, 1)
            yield units


class _Stacks:
    """For each of some arrays, its derivatives by all directions, which come a chunk at a time."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.arrays: list[Array] = []

    def add(self, start: int, parts: list[Array]) -> None:
        if parts and len(parts[0]) == self._count:
            self.arrays = parts
            return
        if not start:
            self.arrays = [
                xt.empty((self._count, *x.shape[1:]), dtype=x.dtype, device=x.device) for x in parts
            ]
        for whole, part in zip(self.arrays, parts, strict=True):
            whole[start : start + len(part)] = part


def _holds_nan(parts: list[Array]) -> bool:
    sums = [xt.sum(_native.as_constant(part)) for part in parts if is_floating(part.dtype)]
    return any(holds_anywhere(total != total) for total in sums)


def _refuse_complex(name: str, results: list[Array]) -> None:
    if any(y.dtype.kind == "c" for y in results):
        raise TypeError(f"{name}: the result is complex; take its real and imaginary parts")


def _peak_bytes(outputs: list[Node | None]) -> int:
    """Of the gradients that a backward pass holds at one time, and of a rule's temporaries."""
    pending, held, peak = set(), 0, 1
    for node in reversed(ancestry(outputs)):
        for each in node, *node.parents:
            if each and each not in pending:
                pending.add(each)
                held += math.prod(each.shape) * each.dtype.itemsize
        own = math.prod(node.shape) * node.dtype.itemsize
        peak = max(peak, held + own)
        held -= own if node.parents else 0
    return peak


def _by_rows(problem: _Problem, trace: Trace) -> _Jacobian:
    _refuse_complex(problem.name, trace.results)
    rows = _Directions(trace.results)
    size = problem.chunk_size or max(CHUNK_BYTES // _peak_bytes(trace.outputs), 1)
    # A higher derivative may need the masks where this one does not.
    keeps_masks = any(map(is_transformed, trace.results))

    def chunk(start: int, layer: Batching) -> list[Array]:
        seeds = []
        for node, units in zip(trace.outputs, rows.units(start, start + layer.size), strict=True):
            if units is not None:
                seed = layer.example(units)
                seeds.append((node, seed, from_mask(seed != 0) if keeps_masks else None))
        return [*map(layer.expanded, trace.run(seeds, retain=True))]

    stacks = _Stacks(rows.count)
    for start in range(0, max(rows.count, 1), size):
        find = partial(with_batching, min(size, rows.count - start), partial(chunk, start), False)
        parts = find()
        if not keeps_masks and _holds_nan(parts):
            keeps_masks = True
            parts = find()
        stacks.add(start, parts)
    blocks = [
        [_block(whole, bounds, y) for whole in stacks.arrays]
        for y, bounds in zip(trace.results, rows.ranges, strict=True)
    ]
    return _Jacobian(trace.value, blocks, trace.aux)


def _block(whole: Array, bounds: tuple[int, int], y: Array) -> Array:
    """The part of a stack that belongs to the directions of `y`, with y's axes in front."""
    shape = y.shape + whole.shape[1:]
    if bounds[0] == bounds[1]:
        return xt.zeros(shape, dtype=whole.dtype, device=whole.device)
    part = whole if bounds[1] - bounds[0] == len(whole) else whole[slice(*bounds)]
    if y.dtype.kind == "c":
        part = part[::2] + 1j * part[1::2]
    return part if part.shape == shape else part.reshape(shape)


def _in_forward_mode(problem: _Problem, reruns: Reruns, is_only_way: bool) -> _Jacobian:
    """Unless it `is_only_way`, it raises where reverse mode would be more exact."""
    columns = _Directions(inputs := problem.inputs())
    keeps_masks = is_only_way and any(map(is_transformed, inputs))

    def chunk(start: int, layer: Batching) -> tuple[Pushforward, list[Array]]:
        seeds = [
            None if x is None else layer.example(x)
            for x in columns.units(start, start + layer.size)
        ]
        given = [None if x is None else Tangent(x, x != 0 if keeps_masks else None) for x in seeds]
        budget = math.inf if problem.chunk_size or layer.size < 2 else CHUNK_BYTES / layer.size
        with reruns.block():
            tangents = Tangents(keeps_masks, budget, transposes=is_only_way)
            pushed = push_forward(
                problem.name, tangents, problem.function, problem.primals, given, problem.has_aux
            )
        pairs = zip(flatten(pushed.value), pushed.tangents, strict=True)
        return pushed, [layer.expanded(xt.zeros_like(y) if t is None else t) for y, t in pairs]

    size = problem.chunk_size or max(CHUNK_BYTES // max(sum(x.nbytes for x in inputs), 1), 1)
    stacks, start, values = _Stacks(columns.count), 0, None
    while start < columns.count or values is None:
        count = min(size, columns.count - start)
        try:
            last, parts = with_batching(count, partial(chunk, start), draws=False)
        except OverBudget as error:
            size = max(min(count // 2, CHUNK_BYTES // (2 * error.nbytes)), 1)
            continue
        if not is_only_way or any(x.dtype.kind == "c" for x in inputs):
            _refuse_complex(problem.name, flatten(last.value))
        if values is not None:
            _require_same_values(problem.name, values, flatten(last.value))
        values = flatten(last.value)
        if not keeps_masks and _holds_nan(parts):
            if not is_only_way:
                raise NoDerivativeError("it would need masks")
            keeps_masks = True
            continue
        stacks.add(start, parts)
        start += count
    blocks = [
        [_transposed(whole, bounds, x) for x, bounds in zip(inputs, columns.ranges, strict=True)]
        for whole in stacks.arrays
    ]
    return _Jacobian(last.value, blocks, last.aux)


def _require_same_values(name: str, earlier: list[Array], results: list[Array]) -> None:
    """Within rounding, since a GPU may add in any order."""
    for before, y in zip(earlier, results, strict=True):
        if is_floating(y.dtype) and y.size:
            gaps = abs(_native.as_constant(y) - _native.as_constant(before))
            scale = xt.max(xt.where(xt.isfinite(gaps), abs(_native.as_constant(y)), 0))
            if holds_anywhere(gaps > xt.finfo(y).eps ** 0.5 * scale):
                raise NoDerivativeError(
                    f"{name}: the function has to be called again, and then gives other values; "
                    "draw its random numbers with xtensor, or use jacrev"
                )


def _transposed(whole: Array, bounds: tuple[int, int], x: Array) -> Array:
    """The block of an argument with that one's axes last, and its dtype and device."""
    block = _block(whole, bounds, x)
    block = _native.permute_dims(block, axes=(*range(x.ndim, block.ndim), *range(x.ndim)))
    is_widened = block.dtype.kind == "c" and x.dtype.kind != "c"
    return xt.asarray(block, dtype=None if is_widened else x.dtype, device=x.device)


def _in_reverse_mode(problem: _Problem) -> _Jacobian:
    return _by_rows(problem, problem.trace())


def _by_cheaper_mode(problem: _Problem) -> _Jacobian:
    count, reruns = _Directions(problem.inputs()).count, Reruns()
    if count > _FEW_INPUTS:
        with reruns.block():
            trace = problem.trace()
        # A direction costs forward mode about as much as a row costs reverse mode, and it must
        # call the function again.
        if _Directions(trace.results).count <= 2 * count:
            return _by_rows(problem, trace)
    try:
        return _in_forward_mode(problem, reruns, is_only_way=False)
    except NoDerivativeError:
        pass
    with reruns.block():
        trace = problem.trace()
    return _by_rows(problem, trace)


def _transform(
    name: str,
    way: Callable[[_Problem], _Jacobian],
    function: Callable[..., Any],
    argnums: Argnums,
    has_aux: bool,
    chunk_size: int | None,
) -> Callable[..., Any]:
    require_function(name, function)
    if chunk_size is not None and index(chunk_size) < 1:
        raise ValueError(f"{name}: chunk_size must be at least 1, not {chunk_size}")

    def derivatives(*args: Any, **options: Any) -> Any:
        chosen, primals = at_arguments(name, function, argnums, args, options)
        found = way(_Problem(name, chosen, primals, has_aux, chunk_size))
        storages: set[int] = set()
        trees = [unflatten(primals, _unshared(row, storages)) for row in found.blocks]
        result = unflatten(found.value, [x[0] if isinstance(argnums, int) else x for x in trees])
        return (result, found.aux) if has_aux else result

    return named_like(function, derivatives)


def _unshared(blocks: list[Array], storages: set[int]) -> Iterator[Array]:
    """The blocks of one result, as arrays that can be written to without changing another's."""
    earlier = frozenset(storages)
    for block in blocks:
        serial = _native.storage_serial(block)
        storages.add(serial)
        yield as_result(block.copy() if serial in earlier or _native.is_readonly(block) else block)


def jacrev(
    function: Callable[Parameters, Any],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    chunk_size: int | None = None,
) -> Callable[Parameters, Any]:
    """`jacobian` in reverse mode, for few results. It calls the function once."""
    return _transform("jacrev", _in_reverse_mode, function, argnums, has_aux, chunk_size)


def jacfwd(
    function: Callable[Parameters, Any],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    chunk_size: int | None = None,
) -> Callable[Parameters, Any]:
    """`jacobian` in forward mode, for few inputs. Real arguments may give a complex result."""
    return _transform(
        "jacfwd",
        lambda p: _in_forward_mode(p, Reruns(), True),
        function,
        argnums,
        has_aux,
        chunk_size,
    )


def jacobian(
    function: Callable[Parameters, Any],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    chunk_size: int | None = None,
) -> Callable[Parameters, Any]:
    """All first derivatives of real arrays, by the cheaper mode.

    The axes are the result's and then the argument's, and containers nest in the same order.
    `has_aux` is as for `grad`. `chunk_size` rows or columns are found at a time, by default as many
    as take about 128 MiB. The function may be called more than once, and then meets the same random
    numbers and arrays.
    """
    return _transform("jacobian", _by_cheaper_mode, function, argnums, has_aux, chunk_size)


def hessian(
    function: Callable[Parameters, Any], argnums: int = 0, *, chunk_size: int | None = None
) -> Callable[Parameters, Any]:
    """All second derivatives of one real number by one argument: its containers and axes twice."""
    if not isinstance(argnums, int):
        raise TypeError(f"hessian: argnums must be one integer, not {argnums}")
    require_function("hessian", function)
    return _transform(
        "hessian", _in_reverse_mode, grad(function, argnums), argnums, False, chunk_size
    )
