"""Views whose elements overlap."""

from xtensor._namespace.windows import sliding_window_view

__all__ = ["sliding_window_view"]
