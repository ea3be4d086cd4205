"""Python branches on values that stay right where a layer runs many examples at once.

They are for checks of arguments, and for the choice of a quicker way that gives the same result.
"""

from xtensor._core.primitive import primitive
from xtensor._native import Array, reductions


@primitive("holds_anywhere", "read")
def holds_anywhere(mask: Array) -> bool:
    """Whether some element of some example is true."""
    return bool(reductions.any(mask))


@primitive("holds_everywhere", "read")
def holds_everywhere(mask: Array) -> bool:
    """Whether every element of every example is true."""
    return bool(reductions.all(mask))
