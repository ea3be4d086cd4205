"""Which pixels each mode of interpolation reads along an axis, and with what weights."""

import math
from typing import Any, NamedTuple

import numpy as np

from xtensor.nn._fused.resampling import Table

_RADII = {"linear": 1, "cubic": 2, "lanczos": 3}
_FLOAT32_LENGTH = 2**22  # beyond it, float32 cannot tell a pixel's centre from its edge


class Nearest(NamedTuple):
    """The pixel under each place's first edge, or if `exact` under its centre."""

    size: int
    places: int
    step: float  # from one place to the next, in pixels
    exact: bool

    @property
    def is_identity(self) -> bool:
        return self.size == self.places and self.step == 1

    def taps(self) -> tuple[Table, Table]:
        # PyTorch finds these in float32, whose rounding decides at the edge between two pixels.
        real: Any = np.float32 if max(self.size, self.places) <= _FLOAT32_LENGTH else np.float64
        at = (np.arange(self.places)[:, None] + 0.5 * self.exact).astype(real)
        return np.floor(at * real(self.step)), np.ones(at.shape)


class Filter(NamedTuple):
    """A weighted mean of the pixels around each place."""

    size: int
    places: int
    step: float
    kind: str  # one of `_RADII`
    align_corners: bool
    antialias: bool

    @property
    def is_identity(self) -> bool:
        """As in PyTorch, only the plain cubic heeds a scale that leaves the size as it is."""
        heeds_step = self.kind == "cubic" and not self.antialias
        return self.size == self.places and (self.step == 1 or not heeds_step)

    def taps(self) -> tuple[Table, Table]:
        # With antialias, PyTorch aligns corners by the step alone.
        shift = 0 if self.align_corners and not self.antialias else 0.5
        centres = (np.arange(self.places)[:, None] + shift) * self.step - shift
        stretch = max(self.step, 1) if self.antialias else 1
        radius = math.ceil(_RADII[self.kind] * stretch)
        pixels = np.floor(centres) + np.arange(1 - radius, radius + 1)
        weights = self._weights(np.abs(pixels - centres) / stretch)
        if self.antialias:  # the filter is cut off at the edges, where else the last pixel repeats
            weights[(pixels < 0) | (pixels >= self.size)] = 0
            weights /= weights.sum(axis=1, keepdims=True)
        return pixels, weights

    def _weights(self, d: Table) -> Table:
        """At these distances from the centre."""
        if self.kind == "linear":
            values = 1 - d
        elif self.kind == "cubic":
            a = -0.5 if self.antialias else -0.75  # Keys's parameter, as in Pillow and in OpenCV
            values = np.where(d < 1, ((a + 2) * d - a - 3) * d * d + 1, a * (d - 1) * (d - 2) ** 2)
        else:
            values = np.where(d % 1 == 0, d == 0, np.sinc(d) * np.sinc(d / 3))
        return np.where(d < _RADII[self.kind], values, 0)
