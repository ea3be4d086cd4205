"""What the ways to compute a convolution share."""

from abc import ABC, abstractmethod

from xtensor._cuda.fused.checks import dense
from xtensor._cuda.fused.sweeps import Sweep
from xtensor._cuda.plan import Plan
from xtensor._cuda.tensor import Tensor

_LARGEST = 2**28


class Convolver(ABC):
    scratch_bytes = 2**26

    def __init__(
        self, plan: Plan, x: Tensor, y: Tensor, down: Sweep, across: Sweep, groups: int
    ) -> None:
        """`y` is the result, or its gradient. Channels and filters are counted within a group."""
        self.plan, self.down, self.across, self.groups = plan, down, across, groups
        self.images, self.plane = x.shape[0], down.places * across.places
        self.channels, self.filters = x.shape[1] // groups, y.shape[1] // groups
        self.taps = down.taps * across.taps
        self.depth = self.channels * self.taps
        self.x = dense(x, x.dtype, self.images * x.shape[1] * down.size * across.size)
        self.y = dense(y, x.dtype, self.images * y.shape[1] * self.plane)

    def fits_32_bits(self) -> bool:
        """Whether kernels can count within an image and a patch in 32 bits, padding included."""
        items = max(self.x.size, self.y.size) // self.images
        return max(items, self.depth, self.down.reach, self.across.reach) <= _LARGEST

    @abstractmethod
    def applies(self, has_bias: bool) -> bool: ...

    @abstractmethod
    def convolve(self, weight: Tensor, bias: Tensor | None) -> None: ...

    @abstractmethod
    def by_weight(self, out: Tensor) -> None: ...
