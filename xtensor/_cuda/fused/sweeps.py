"""How windows move over images."""

from typing import NamedTuple

from xtensor._cuda.tensor import Dims


class Sweep(NamedTuple):
    """One axis, as `nn` describes it."""

    size: int
    taps: int
    stride: int
    padding: int
    dilation: int
    places: int

    @property
    def c_type(self) -> str:
        return f"Sweep<{self.taps}, {self.stride}, {self.dilation}>"

    @property
    def reach(self) -> int:
        """A bound on how far from its image a window lies."""
        return self.places * self.stride + self.taps * self.dilation + abs(self.padding)

    @property
    def words(self) -> Dims:
        return self.size, self.padding, self.places
