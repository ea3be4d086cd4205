"""The derivative of each primitive, over public functions, so that higher derivatives follow.

The gradient of a complex `z` is `dL/d(real) + 1j * dL/d(imag)`, as in PyTorch.
"""

from xtensor.autograd._rules import (  # noqa: F401
    concat,
    elementwise,
    fourier,
    linalg,
    reductions,
    selection,
    softmax,
    special,
)
