"""The part of `numpy.lib` that xarray expects of every namespace."""

from xtensor.lib import stride_tricks

__all__ = ["stride_tricks"]
