"""Convolution with one tap, as products in cuBLAS of the images as they lie."""

from xtensor._cuda.elementwise import apply
from xtensor._cuda.fused.convolver import Convolver
from xtensor._cuda.matmul import multiply
from xtensor._cuda.reductions import reduce
from xtensor._cuda.tensor import Tensor, working_type

_FEWEST_PLACES = 128  # of an image, that are worth a product of their own


class Pointwise(Convolver):
    def applies(self, has_bias: bool) -> bool:
        """The weight's gradient is first found for each image."""
        in_place = all(
            (axis.taps, axis.stride, axis.padding, axis.places) == (1, 1, 0, axis.size)
            for axis in (self.down, self.across)
        )
        # Tensor cores want aligned rows, and a half type would be rounded before the bias is added.
        suits_halves = self.plane % 8 == self.channels % 8 == 0 and not has_bias
        suits = self.x.dtype.itemsize > 2 or suits_halves
        parts = self.images * self.filters * self.channels * working_type(self.x.dtype).itemsize
        fits = self.plane >= _FEWEST_PLACES and parts <= self.scratch_bytes
        return in_place and suits and fits and self.groups == 1 and self.fits_32_bits()

    def _matrices(self, x: Tensor) -> Tensor:
        return x.reshape(*x.shape[:2], self.plane)

    def convolve(self, weight: Tensor, bias: Tensor | None) -> None:
        y = self._matrices(self.y)
        weight = weight.reshape(self.filters, self.channels)
        weights = weight.broadcast_to((self.images, *weight.shape))
        multiply(self.plan, y, weights, self._matrices(self.x))
        if bias:
            apply(self.plan, "add", y.dtype, y.dtype, y, y, bias.reshape(self.filters, 1))

    def by_weight(self, out: Tensor) -> None:
        shape, working = (self.filters, self.channels), working_type(out.dtype)
        parts = self.plan.temporary((self.images, *shape), working)
        multiply(self.plan, parts, self._matrices(self.y), self._matrices(self.x).swap(1, 2))
        reduce(self.plan, "sum", "fold", working, out.reshape(1, *shape), parts, (0,), 0)
