"""Where the CPU's groups get their compiled loops. The first call imports the compiler."""

import warnings
from collections.abc import Callable
from functools import cache

from xtensor._cpu.headroom import with_stack


@cache
def _compiler() -> Callable[[str], int] | None:
    try:
        from xtensor._cpu.compiler.jit import load
    except (ImportError, OSError) as error:
        reason = f"fuse cannot load llvmlite, so it runs without compiling: {error}"
        warnings.warn(reason, RuntimeWarning, stacklevel=1)
        return None
    return load


def load_loop(description: str) -> int:
    """The address of the code, or 0 if there is no compiler."""
    from xtensor._core import kernel_cache

    with kernel_cache.timed():
        load = with_stack(_compiler)
        return with_stack(load, description) if load else 0
