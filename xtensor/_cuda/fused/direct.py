"""Plans for convolution whose groups have only a few filters."""

from xtensor._cuda.fused.convolver import Convolver
from xtensor._cuda.plan import THREADS, WARP, Member, blocks_for
from xtensor._cuda.reductions import reduce
from xtensor._cuda.tensor import Tensor, Walk, c_type, ceil_div, working_type

_MOST_FILTERS, _MOST_PAIRS = 4, 16  # of a group: its filters, or those times its channels
_MOST_TAPS = 64  # which the kernels keep in registers
_STRIP = 4
_STRIPS_OF_A_THREAD = 8  # that its share of the merging is worth


class Direct(Convolver):
    def applies(self, has_bias: bool) -> bool:
        fills_the_card = self.y.size >= THREADS * self.plan.gpu.resident_blocks
        is_short = self.channels * self.filters <= _MOST_PAIRS  # a thread goes through the channels
        # Tensor cores are quicker even when they are mostly idle.
        is_narrow = self.filters <= _MOST_FILTERS and self.x.dtype.itemsize > 2
        few = is_short or (is_narrow and fills_the_card)
        return few and self.taps <= _MOST_TAPS and self.fits_32_bits()

    @property
    def _rows(self) -> int:
        return _STRIP if self.down.places >= _STRIP else 1

    def _walk(self, *outer: tuple[int, tuple[int, ...]]) -> Walk:
        """Over the strips, within axes of these extents and strides. It adds a row and a column."""
        down, across = self.down, self.across
        zeros = (0,) * (len(outer[0][1]) - 1)
        axes = [
            *((extent, (*strides, 0, 0)) for extent, strides in outer),
            (
                ceil_div(down.places, self._rows),
                (self._rows * across.places, *zeros, self._rows, 0),
            ),
            (across.places, (1, *zeros, 0, 1)),
        ]
        shape, strides = zip(*axes, strict=True)
        return Walk(shape, list(zip(*strides, strict=True)))

    def _launch(self, kernel: str, blocks: int, walk: Walk, **members: Member) -> None:
        down, across = self.down, self.across
        types = c_type(self.x.dtype), self._rows, self.channels, down.c_type, across.c_type
        strips: Member = {"x": self.x, "down": down.words, "across": across.words}
        self.plan.launch(
            "fused/direct",
            f"{kernel}<{', '.join(map(str, types))}, {walk.c_type}>",
            blocks,
            **{"in": strips, **members, "walk": walk},
        )

    @property
    def _images(self) -> tuple[int, tuple[int, int]]:
        return self.images, (self.y.size // self.images, self.x.size // self.images)

    def convolve(self, weight: Tensor, bias: Tensor | None) -> None:
        pixels, filters = self.down.size * self.across.size, self.filters
        walk = self._walk(
            (self.images, (*self._images[1], 0)),
            (self.groups, (filters * self.plane, self.channels * pixels, filters)),
            (filters, (self.plane, 0, 1)),
        )
        arrays = {"y": self.y, "weights": weight, "bias": bias}
        self._launch("Direct", blocks_for(walk.size), walk, **arrays, count=walk.size)

    def by_weight(self, out: Tensor) -> None:
        plan, walk = self.plan, self._walk(self._images)
        pairs, working = out.size // self.taps, working_type(out.dtype)
        room = ceil_div(4 * plan.gpu.resident_blocks, pairs)
        parts = min(room, blocks_for(ceil_div(walk.size, _STRIPS_OF_A_THREAD)))
        totals = plan.temporary((parts * THREADS // WARP, out.size), working)
        sizes = {"count": walk.size, "pairs": pairs, "filters": self.filters}
        self._launch("DirectBackToWeights", parts * pairs, walk, totals=totals, g=self.y, **sizes)
        reduce(plan, "sum", "fold", working, out.reshape(1, out.size), totals, (0,), 0)
