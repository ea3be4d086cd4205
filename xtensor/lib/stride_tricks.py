"""Views whose elements overlap."""

from xtensor._namespace.extra.sliding_windows import sliding_window_view

__all__ = ["sliding_window_view"]
