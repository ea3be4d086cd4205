"""The layer of reverse mode. Its slot on a root holds the graph node of the present contents."""

from xtensor import _native
from xtensor._native import node_on
from xtensor.autograd._layers import REVERSE, Differentiating


class Tape(Differentiating):
    __slots__ = ()

    def __init__(self) -> None:
        super().__init__(0, REVERSE)

    def node_of(self, x: object) -> _native.Node | None:
        """The node of what `x` holds now, if it is an array on this tape."""
        return node_on(self, x)


# That of leaves and `backward`. It is below the layers of all transforms, and never ends.
TAPE = Tape()
