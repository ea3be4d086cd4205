"""Where the CPU's groups get their compiled loops. The first call imports the compiler."""

import warnings

from xtensor._cpu.headroom import with_stack

_has_failed = False


def _load(description: str) -> int:
    from xtensor._core import kernel_cache

    with kernel_cache.timed():
        from xtensor._cpu.compiler.jit import load

        return load(description)


def load_loop(description: str) -> int:
    """The address of the code, or 0. A group runs without it too, so no failure is passed on."""
    global _has_failed
    try:
        return 0 if _has_failed else int(with_stack(_load, description))
    except (MemoryError, RecursionError):
        return 0
    except Exception as error:
        _has_failed = True
        reason = f"fuse cannot use llvmlite, so it runs without compiling: {error}"
        warnings.warn(reason, RuntimeWarning, stacklevel=2)
        return 0
