"""Plans for convolution in kernels of our own, which store no patches."""

from collections.abc import Iterator

from xtensor._cuda.elementwise import copy
from xtensor._cuda.fused.convolver import Convolver
from xtensor._cuda.plan import Member, Plan
from xtensor._cuda.reductions import reduce
from xtensor._cuda.tensor import FLOAT32, WIDEST_ACCESS, Tensor, c_type, ceil_div, divisor

_LINES, _PACKS_OF_A_STEP = 256, 4  # as in implicit_gemm.cuh
_FEWEST_STEPS = 8  # that a block of the weights' gradient is worth
_MOST_PLACES = 2**28  # of a piece, which the kernels count in 32 bits
_BLOCKS_PER_SM = 2


def _pack(x: Tensor) -> int:
    return WIDEST_ACCESS // x.dtype.itemsize


def _padded(channels: int, x: Tensor) -> int:
    return ceil_div(channels, _pack(x)) * _pack(x)


class _ChannelsLast:
    """Room for `count` of the images of `x` with their channels last, in packs."""

    def __init__(self, plan: Plan, x: Tensor, groups: int, count: int) -> None:
        images, channels, *plane = x.shape
        self._plan, self._channels = plan, channels // groups
        self._source = x.reshape(images, groups, self._channels, plane[0] * plane[1])
        make = plan.zeros if self._channels % _pack(x) else plan.temporary
        self._room = make((count, plane[0] * plane[1], groups, _padded(self._channels, x)), x.dtype)

    def fill(self, first: int, count: int) -> Tensor:
        used = self._room.narrow(0, 0, count).narrow(3, 0, self._channels)
        copy(self._plan, used.swap(1, 2).swap(2, 3), self._source.narrow(0, first, count))
        return self._room


class ImplicitGemm(Convolver):
    def applies(self, has_bias: bool) -> bool:
        gpu, itemsize = self.plan.gpu, self.x.dtype.itemsize
        # Without tensor cores, a few blocks lose to cuBLAS, which splits the sums.
        blocks = self.y.size // (self.rows * (_LINES - self.rows))
        gains = itemsize == 2 or (itemsize == 4 and 2 * blocks >= gpu.multiprocessors)
        is_wide = self.groups == 1 or self.channels >= 8  # or else it would be mostly padding
        least_piece = itemsize * max(self._image_items, self._result_items)
        fits = least_piece <= 2 * self.scratch_bytes and self.fits_32_bits()
        return gpu.capability >= (8, 0) and gains and is_wide and fits

    @property
    def rows(self) -> int:
        """Filters of a block."""
        return 128 if -self.filters % 128 < 64 else 64

    @property
    def types(self) -> str:
        return f"<{c_type(self.x.dtype)}, {self.rows}>"

    def _pieces(self, items: int) -> tuple[int, Iterator[tuple[int, int]]]:
        """The most images at once that take `items` each, and each piece's first and count."""
        images = self.images
        most = max(
            1,
            min(self.scratch_bytes // (self.x.dtype.itemsize * items), _MOST_PLACES // self.plane),
        )
        step = ceil_div(images, ceil_div(images, most))
        return step, ((first, min(step, images - first)) for first in range(0, images, step))

    @property
    def _image_items(self) -> int:
        return self.down.size * self.across.size * self.groups * _padded(self.channels, self.x)

    @property
    def _result_items(self) -> int:
        return self.plane * self.groups * _padded(self.filters, self.x)

    def _members(self, x: Tensor, images: int) -> dict[str, Member]:
        down, across = self.down, self.across
        return {
            "x": x,
            "down": down,
            "across": across,
            "groups": self.groups,
            "packs": _padded(self.channels, self.x) // _pack(x),
            "filters": self.filters,
            "places": images * self.plane,
            "by_columns": divisor(across.places),
            "by_rows": divisor(down.places),
        }

    def convolve(self, weight: Tensor, bias: Tensor | None) -> None:
        filters = self.groups * self.filters
        weights = _ChannelsLast(self.plan, weight, 1, filters).fill(0, filters)
        most, pieces = self._pieces(self._image_items)
        images = _ChannelsLast(self.plan, self.x, self.groups, most)
        for first, count in pieces:
            columns = ceil_div(count * self.plane, _LINES - self.rows)
            self.plan.launch(
                "fused/implicit_gemm",
                f"Convolve{self.types}",
                columns * self.groups * ceil_div(self.filters, self.rows),
                _BLOCKS_PER_SM,
                gemm=self._members(images.fill(first, count), count),
                y=self.y.at(first),
                weights=weights,
                bias=bias,
            )

    def by_weight(self, out: Tensor) -> None:
        plan, groups, taps = self.plan, self.groups, self.taps
        most, pieces = self._pieces(max(self._image_items, self._result_items))
        images, slopes = (_ChannelsLast(plan, x, groups, most) for x in (self.x, self.y))
        columns = ceil_div(taps * _padded(self.channels, self.x), _LINES - self.rows)
        tiles = columns * groups * ceil_div(self.filters, self.rows)
        terms = _PACKS_OF_A_STEP * _pack(self.x)
        room = _BLOCKS_PER_SM * plan.gpu.multiprocessors // tiles
        parts = max(1, min(room, most * self.plane // (_FEWEST_STEPS * terms)))
        shape = parts, groups * self.filters, taps, _padded(self.channels, self.x)
        totals = plan.temporary(shape, FLOAT32)
        for first, count in pieces:
            plan.launch(
                "fused/implicit_gemm",
                f"ConvolveBackToWeights{self.types}",
                parts * tiles,
                _BLOCKS_PER_SM,
                gemm=self._members(images.fill(first, count), count),
                totals=totals,
                g=slopes.fill(first, count),
                share=ceil_div(count * self.plane, parts * terms) * terms,
                adds=first > 0,
            )
        out = out.reshape(1, groups * self.filters, self.channels, taps).swap(2, 3)
        reduce(plan, "sum", "fold", FLOAT32, out, totals.narrow(3, 0, self.channels), (0,), 0)
