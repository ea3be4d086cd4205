"""Plans for the fused kernels: those of `nn`, which take their CPU namesakes' arguments, and the
sort."""

from collections.abc import Callable

from xtensor._cuda import sorting
from xtensor._cuda.fused import activations, attention, convolution, norms, pooling, softmax, steps
from xtensor._cuda.fused.call import Call
from xtensor._cuda.plan import Plan
from xtensor._cuda.tensor import Dims, Tensor, Word


def _sort(plan: Plan, call: Call) -> None:
    """out <- x, along an axis, and perhaps descending."""
    (out,), (x,), (axis, descending) = call.results(), call.operands(), call.integers
    order = "descending" if descending else "ascending"
    sorting.sort(plan, out.swap(axis, -1), x.swap(axis, -1), order, False)


KERNELS: dict[str, Callable[[Plan, Call], None]] = {
    "sort": _sort,
    **activations.KERNELS,
    **attention.KERNELS,
    **convolution.KERNELS,
    **norms.KERNELS,
    **pooling.KERNELS,
    **softmax.KERNELS,
    **steps.KERNELS,
}


def add_kernel(
    plan: Plan,
    name: str,
    written: tuple[Tensor | None, ...],
    read: tuple[Tensor | None, ...],
    integers: Dims,
    reals: Dims,
) -> None:
    KERNELS[name](plan, Call(written, read, integers, [Word(word, 0) for word in reals]))
