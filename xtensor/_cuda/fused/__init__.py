"""Plans for the kernels of fused ops.

A planner is named after its op, and takes the op's results, operands and options by name. An array
that is left out is None, a float is a Word, and a record is a dict.
"""

from collections.abc import Callable

from xtensor._cuda.fused import activations, attention, convolution, norms, pooling, softmax, steps

KERNELS: dict[str, Callable[..., None]] = {
    **activations.KERNELS,
    **attention.KERNELS,
    **convolution.KERNELS,
    **norms.KERNELS,
    **pooling.KERNELS,
    **softmax.KERNELS,
    **steps.KERNELS,
}
