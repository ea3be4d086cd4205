"""The operands of maps and reductions, as operand.cuh reads and writes them."""

from collections.abc import Sequence
from typing import NamedTuple

from xtensor._cuda.plan import Member
from xtensor._cuda.tensor import DType, Tensor, Walk, Word, c_type


class Operand(NamedTuple):
    tensor: Tensor
    working: DType  # what its items are converted to
    is_written: bool = False

    def source(self, step: int) -> Member:
        x = self.tensor
        return (x, Word(x.word + 1, 0)) if x.immediate else (x, step)

    def c_type(self, k: int, walk: Walk, count: int, *offsets: int, still: bool = False) -> str:
        """As operand `k` of a walk, of whose innermost axis a thread takes `count` items.

        `offsets` are the other strides by which it moves.
        """
        x = self.tensor
        if x.immediate:
            access = "immediate"
        elif count > 1 and walk.is_packed(k, x.dtype.itemsize, count, x.offset, *offsets):
            access = "packed"
        else:
            access = "strided" if count == 1 or walk.axes[0].strides[k] else "repeated"
        if self.is_written:
            return f"Output<{k}, {c_type(x.dtype)}, Access::{access}>"
        types = f"{c_type(x.dtype)}, {c_type(self.working)}"
        return f"Operand<{k}, {types}, Access::{access}, {int(still)}>"


class Function(NamedTuple):
    """A struct whose `apply` takes an item of each operand."""

    name: str
    operands: Sequence[Operand]
    scalars: Sequence[Word] = ()  # its only member, if it has any
    most_items: int = 64  # that a thread can work on at once; a power of two

    @property
    def members(self) -> dict[str, Member]:
        return {"scalars": self.scalars} if self.scalars else {}
