"""Convolution as matrix products in cuBLAS, on a bounded piece of the batch at a time.

A piece's patches are (groups, what a filter meets, images * places), so that it takes one product.
Half types stay so in the products, which add up in float32.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from xtensor._cuda.elementwise import apply, copy
from xtensor._cuda.fused import implicit_gemm
from xtensor._cuda.fused.checks import dense
from xtensor._cuda.fused.sweeps import Sweep
from xtensor._cuda.matmul import multiply
from xtensor._cuda.plan import Plan, blocks_for
from xtensor._cuda.tensor import Record, Tensor, Walk, carrier, ceil_div, working_type

SCRATCH_BYTES = 2**26
_ALIGNMENT = 8  # items between rows of a matrix, which matrix units want


class _Piece(NamedTuple):
    image: int
    images: int
    row: int
    rows: int

    def of(self, y: Tensor) -> Tensor:
        """Its part of the results (images, groups, filters, rows, columns), with images third."""
        part = y.narrow(0, self.image, self.images).narrow(3, self.row, self.rows)
        return part.swap(0, 1).swap(1, 2)


class _Convolution:
    def __init__(
        self,
        plan: Plan,
        x: Tensor,
        y: Tensor,
        deep: Record,
        down: Record,
        across: Record,
        groups: int,
    ) -> None:
        """Volumes come here as batches of images, so `deep` has nothing to tell."""
        self.plan, self.x, self.down, self.across = plan, x, Sweep(**down), Sweep(**across)
        self.groups, self.images = groups, x.shape[0]
        self.channels, self.filters = x.shape[1] // self.groups, y.shape[1] // self.groups
        self.depth = self.channels * self.down.taps * self.across.taps
        dense(x, x.dtype, self.images * x.shape[1] * self.down.size * self.across.size)
        shape = self.images, self.groups, self.filters, self.down.places, self.across.places
        self.y = dense(y, x.dtype, self.images * y.shape[1] * shape[3] * shape[4]).reshape(*shape)

        self.working = working_type(x.dtype)
        place_bytes = self.depth * x.dtype.itemsize + self.filters * self.working.itemsize
        rows = max(1, SCRATCH_BYTES // (self.groups * place_bytes * self.across.places))
        self.rows = min(rows, self.down.places)
        self.images_at_once = ceil_div(self.images, ceil_div(self.images, rows // self.rows))
        places = self.images_at_once * self.rows * self.across.places
        self.pitch = ceil_div(places, _ALIGNMENT) * _ALIGNMENT

    def pieces(self) -> Iterator[_Piece]:
        for image in range(0, self.images, self.images_at_once):
            for row in range(0, self.down.places, self.rows):
                images = min(self.images_at_once, self.images - image)
                yield _Piece(image, images, row, min(self.rows, self.down.places - row))

    def matrices(self, room: Tensor, piece: _Piece) -> Tensor:
        return room.narrow(2, 0, piece.images * piece.rows * self.across.places)

    def as_images(self, room: Tensor, piece: _Piece) -> Tensor:
        """The matrices with their last axis split, to match `piece.of`."""
        places = self.matrices(room, piece).at(0).at(0)
        split = places.reshape(piece.images, piece.rows, self.across.places)
        return room._replace(
            shape=room.shape[:2] + split.shape, strides=room.strides[:2] + split.strides
        )

    def gather(self, room: Tensor, piece: _Piece) -> Tensor:
        """Fill in a piece's patches."""
        down = self.down._replace(padding=self.down.padding - piece.row * self.down.stride)
        across, pixels = self.across, self.down.size * self.across.size
        columns, channels, pitch = across.places, self.channels, self.pitch
        taps = down.taps * across.taps
        walk = Walk(
            (self.groups, channels, piece.images, piece.rows, columns),
            [
                (self.depth * pitch, taps * pitch, piece.rows * columns, columns, 1),
                (channels * pixels, pixels, self.groups * channels * pixels, 0, 0),
                (0, 0, 0, 1, 0),
                (0, 0, 0, 0, 1),
            ],
        )
        walk.small = True  # which gives most shapes one kernel
        self.plan.launch(
            "fused/images",
            f"Patches<{carrier(room.dtype)}, {down.c_type}, {across.c_type}, {walk.c_type}>",
            blocks_for(walk.size),
            out=room,
            x=self.x.at(piece.image),
            count=walk.size,
            tap_step=(across.taps * pitch, pitch),
            down=down.words,
            across=across.words,
            walk=walk,
        )
        return self.matrices(room, piece)


def _implicit(
    plan: Plan, x: Tensor, y: Tensor, deep: Record, down: Record, across: Record, groups: int
) -> implicit_gemm.ImplicitGemm | None:
    given = plan, x, y, Sweep(**down), Sweep(**across), groups
    return implicit_gemm.ImplicitGemm(*given) if implicit_gemm.takes(*given) else None


def _convolve(
    plan: Plan, y: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, **options: Any
) -> None:
    if direct := _implicit(plan, x, y, **options):
        direct.convolve(weight, bias)
        return
    c = _Convolution(plan, x, y, **options)
    filters = c.groups * c.filters
    weight = dense(weight, x.dtype, filters * c.depth).reshape(c.groups, c.filters, c.depth)
    bias = dense(bias, x.dtype, filters)
    patches = plan.temporary((c.groups, c.depth, c.pitch), x.dtype)
    sums = plan.temporary((c.groups, c.filters, c.pitch), c.working if bias else x.dtype)
    for piece in c.pieces():
        met = c.gather(patches, piece)
        multiply(plan, c.matrices(sums, piece), weight, met)
        out, found = piece.of(c.y), c.as_images(sums, piece)
        if bias:
            shift = bias.reshape(c.groups, c.filters, 1, 1, 1)
            apply(plan, "add", c.working, c.working, out, found, shift)
        else:
            copy(plan, out, found)


def _by_weight(plan: Plan, dweight: Tensor, g: Tensor, x: Tensor, **options: Any) -> None:
    if direct := _implicit(plan, x, g, **options):
        direct.by_weight(dweight)
        return
    c = _Convolution(plan, x, g, **options)
    shape = c.groups, c.filters, c.depth
    out = dense(dweight, x.dtype, c.groups * c.filters * c.depth).reshape(*shape)
    pieces = list(c.pieces())
    total = plan.temporary(shape, c.working) if len(pieces) > 1 and c.working != x.dtype else out
    patches = plan.temporary((c.groups, c.depth, c.pitch), x.dtype)
    slopes = plan.temporary((c.groups, c.filters, c.pitch), x.dtype)
    for number, piece in enumerate(pieces):
        met = c.gather(patches, piece)
        copy(plan, c.as_images(slopes, piece), piece.of(c.y))
        multiply(plan, total, c.matrices(slopes, piece), met.swap(1, 2), number > 0)
    if total is not out:
        copy(plan, out, total)


KERNELS: dict[str, Callable[..., None]] = {
    "conv": _convolve,
    "conv_weight_backward": _by_weight,
}
