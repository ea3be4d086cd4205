"""Convolution as matrix products in cuBLAS, on a bounded piece of the batch at a time.

A piece's patches are (groups, what a filter meets, images * places), so that it takes one product.
Half types stay so in the products, which add up in float32.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from xtensor._cuda.elementwise import apply, copy
from xtensor._cuda.fused.convolver import Convolver
from xtensor._cuda.matmul import multiply
from xtensor._cuda.plan import blocks_for
from xtensor._cuda.tensor import Tensor, Walk, carrier, ceil_div, working_type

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


class Patches(Convolver):
    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        down, across = self.down, self.across
        self.y = self.y.reshape(self.images, self.groups, self.filters, down.places, across.places)
        self.working = working_type(self.x.dtype)
        place_bytes = self.depth * self.x.dtype.itemsize + self.filters * self.working.itemsize
        rows = max(1, self.scratch_bytes // (self.groups * place_bytes * across.places))
        self.rows = min(rows, down.places)
        self.images_at_once = ceil_div(self.images, ceil_div(self.images, rows // self.rows))
        places = self.images_at_once * self.rows * across.places
        self.pitch = ceil_div(places, _ALIGNMENT) * _ALIGNMENT

    def applies(self, has_bias: bool) -> bool:
        return True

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
        walk = Walk(
            (self.groups, channels, piece.images, piece.rows, columns),
            [
                (self.depth * pitch, self.taps * pitch, piece.rows * columns, columns, 1),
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

    def convolve(self, weight: Tensor, bias: Tensor | None) -> None:
        plan, dtype, filters = self.plan, self.x.dtype, (self.groups, self.filters)
        weight = weight.reshape(*filters, self.depth)
        patches = plan.temporary((self.groups, self.depth, self.pitch), dtype)
        sums = plan.temporary((*filters, self.pitch), self.working if bias else dtype)
        for piece in self.pieces():
            met = self.gather(patches, piece)
            multiply(plan, self.matrices(sums, piece), weight, met)
            out, found = piece.of(self.y), self.as_images(sums, piece)
            if bias:
                shift = bias.reshape(*filters, 1, 1, 1)
                apply(plan, "add", self.working, self.working, out, found, shift)
            else:
                copy(plan, out, found)

    def by_weight(self, out: Tensor) -> None:
        plan, dtype, pieces = self.plan, self.x.dtype, list(self.pieces())
        out = out.reshape(self.groups, self.filters, self.depth)
        is_summed = len(pieces) > 1 and self.working != dtype
        total = plan.temporary(out.shape, self.working) if is_summed else out
        patches = plan.temporary((self.groups, self.depth, self.pitch), dtype)
        slopes = plan.temporary((self.groups, self.filters, self.pitch), dtype)
        for number, piece in enumerate(pieces):
            met = self.gather(patches, piece)
            copy(plan, self.as_images(slopes, piece), piece.of(self.y))
            multiply(plan, total, self.matrices(slopes, piece), met.swap(1, 2), number > 0)
        if is_summed:
            copy(plan, out, total)
