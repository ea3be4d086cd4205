"""NumPy's generators, which so draw NumPy's own numbers for a seed, as Arrays."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

import numpy as np

from xtensor import _native
from xtensor._namespace.common.arguments import one_axis
from xtensor._namespace.extra.random_sampling import numpy_draw
from xtensor._namespace.standard.creation_functions import empty_like
from xtensor._namespace.standard.indexing_functions import take
from xtensor._native import Array
from xtensor._numpy import calls
from xtensor._numpy.exports import running_in_numpy

__all__ = ["Generator", "RandomState", "default_rng"]

_HOME = "xtensor.numpy.random"
_Class = TypeVar("_Class", bound=type)
# The arrays in these are for NumPy to read again.
_OF_STATE = "get_state", "set_state", "seed", "spawn"


def drawing(theirs: Callable[..., Any]) -> Any:
    """A stand-in for a function that draws. Loops call these for single numbers, so it is C."""
    if theirs.__name__ in _OF_STATE:
        return theirs
    if theirs.__name__ == "shuffle":
        return _shuffling(theirs)
    plain = running_in_numpy(theirs) if calls.report.is_wanted else _native.adopting(theirs, None)

    @wraps(theirs, updated=())
    def through_layers(*args: Any, **options: Any) -> Any:
        if not isinstance(out := options.get("out"), Array):
            return numpy_draw(call=partial(plain, *args, **options))
        out[...] = numpy_draw(call=lambda: plain(*args, **options | {"out": empty_like(out)}))
        return out

    return through_layers if calls.report.is_wanted else _native.adopting(theirs, through_layers)


def _shuffling(theirs: Callable[..., Any]) -> Any:
    """NumPy would swap the rows of an Array through views, and so repeat some."""
    is_bound = hasattr(theirs, "__self__")

    @wraps(theirs)
    def shuffle(*args: Any, **options: Any) -> None:
        owner, given = ((), args) if is_bound else (args[:1], args[1:])
        x, *rest = given or (options.pop("x"),)
        is_followed = _native.is_any_layer_on()
        if not isinstance(x, Array) and not (is_followed and type(x) is list):
            return theirs(*owner, x, *rest, **options)  # type: ignore[no-any-return]
        if calls.numpy_can_read(x) and not is_followed:
            return calls.in_numpy(theirs, (*owner, x, *rest), options)  # type: ignore[no-any-return]
        axis = rest[0] if rest else options.get("axis", 0)
        shape = (len(x),) if isinstance(x, list) else x.shape
        length = shape[one_axis("shuffle", axis, len(shape))]

        def order() -> Any:
            positions = np.arange(length)
            theirs(*owner, positions)
            return positions

        if isinstance(x, list):
            x[:] = [x[i] for i in numpy_draw(call=order).tolist()]
        else:
            x[...] = take(x, numpy_draw(call=order), axis=axis)

    return shuffle


class _LikeItsBase(type):
    """A library's generator is an instance too."""

    def __instancecheck__(cls, value: Any) -> bool:
        is_ours = cls.__module__ == _HOME  # and no subclass of a program
        return isinstance(value, cls.__mro__[1]) if is_ours else super().__instancecheck__(value)


def _giving_arrays(cls: _Class) -> _Class:
    for name, method in vars(cls.__mro__[1]).items():
        if callable(method) and not name.startswith("_") and name not in vars(cls):
            setattr(cls, name, drawing(method))
    cls.__module__ = _HOME
    return cls


@_giving_arrays
class Generator(np.random.Generator, metaclass=_LikeItsBase):
    """NumPy's, but for the type of the arrays that it gives a program. A library gets NumPy's."""


@_giving_arrays
class RandomState(np.random.RandomState, metaclass=_LikeItsBase):
    """NumPy's, but for the type of the arrays that it gives a program. A library gets NumPy's."""


def default_rng(seed: Any = None) -> Generator:
    """A generator with NumPy's default algorithm, or `seed` itself if that is a generator."""
    if Generator in type(seed).__mro__:
        return seed  # type: ignore[no-any-return]
    return Generator(np.random.default_rng(_native.for_numpy(seed)).bit_generator)
