"""`numpy.testing`, given NumPy's copies of Arrays, so that tracked ones and a GPU's compare too."""

from collections.abc import Callable as _Callable
from functools import wraps as _wraps
from typing import Any as _Any

import numpy.testing as _testing

from xtensor._numpy.calls import host_copies as _host_copies
from xtensor._numpy.exports import complete as _complete

# The other names take no arrays, or pass their arguments on to a function of the caller.
_COMPARISONS = "assert_all", "assert_almost", "assert_approx", "assert_array", "assert_equal"


def _on_copies(theirs: _Callable[..., _Any]) -> _Callable[..., _Any]:
    @_wraps(theirs)
    def compare(*args: _Any, **options: _Any) -> _Any:
        __tracebackhide__ = True
        return theirs(*_host_copies(args), **_host_copies(options))

    return compare if getattr(theirs, "__name__", "").startswith(_COMPARISONS) else theirs


__getattr__ = _complete(__name__, _testing, _on_copies)
