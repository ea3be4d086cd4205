"""The derivative of each primitive, over public functions, so that higher derivatives follow.

The gradient of a complex `z` is `dL/d(real) + 1j * dL/d(imag)`, as in PyTorch.
"""

from xtensor.autograd._rules import elementwise, fourier, linalg, reductions, selection, special  # noqa: F401

# isort: split
from xtensor.autograd._rules import masks  # noqa: F401  (it amends the rules above)
