"""Whether an adapter takes a call, judged by its signature before it runs.

NumPy gives a parameter the same name in all its functions, so the name says what to check. One that
is not listed here is an operand.
"""

from collections.abc import Callable
from functools import lru_cache
from inspect import signature
from typing import Any

from xtensor._namespace.array.numpy_operands import (
    Kind,
    are_integers,
    is_integer,
    is_real,
    kind_of,
    kind_of_dtype,
)
from xtensor._native import Array

Adapter = Callable[..., Any]
_Test = Callable[[Any], bool]
# An argument's position or keyword, its test, and whether it may be None.
_Check = tuple[int | str, _Test, bool]

# The adapter judges these itself, or else xtensor refuses the same values as NumPy.
_UNCHECKED = frozenset(
    {"arrays", "arrays_and_dtypes", "fill_value", "q", "subscripts"}
    | {"axes", "axis", "axis1", "axis2", "destination", "source"}
    | {"method", "mode", "norm", "optimize", "ord", "side"}
    | {"copy", "deg", "equal_nan", "full_matrices", "invert", "keepdims", "rowvar", "upper"}
)
# NumPy is more lenient with these: it takes 2.0 for a count, say, or an array for `ddof`.
_TESTS: dict[str, _Test] = {
    **dict.fromkeys(("minlength", "n"), is_integer),
    **dict.fromkeys(("indices_or_sections", "reps", "s", "shift"), are_integers),
    **dict.fromkeys(("shape", "window_shape"), are_integers),
    **dict.fromkeys(("correction", "ddof"), is_real),
    **dict.fromkeys(("indices", "pad_width", "repeats"), lambda x: kind_of(x) is Kind.INTEGER),
    "out": lambda out: isinstance(out, Array),
}
# These have no default, which elsewhere tells that None has a meaning.
_MAY_BE_NONE = ("a_min", "a_max")


def _test(name: str, kinds: frozenset[Kind]) -> _Test:
    read = kind_of_dtype if name == "dtype" else kind_of
    return _TESTS.get(name, lambda value: read(value) in kinds)


@lru_cache(maxsize=4096)
def _bind(
    adapter: Adapter, kinds: frozenset[Kind], count: int, *keywords: str
) -> tuple[_Check, ...] | None:
    """The checks for all calls of this shape, or None if the signature does not fit them."""
    declared = signature(adapter)
    try:
        bound = declared.bind(*range(count), **{keyword: keyword for keyword in keywords})
    except TypeError:
        return None
    checks: list[_Check] = []
    for name, places in bound.arguments.items():
        if name not in _UNCHECKED:
            optional = declared.parameters[name].default is None or name in _MAY_BE_NONE
            for place in places if isinstance(places, tuple) else (places,):
                checks.append((place, _test(name, kinds), optional))
    return tuple(checks)


def accepts(
    adapter: Adapter, kinds: frozenset[Kind], args: tuple[Any, ...], options: dict[str, Any]
) -> bool:
    """Whether the call fits the signature, with no operand or dtype but of these kinds."""
    checks = _bind(adapter, kinds, len(args), *options)
    if checks is None:
        return False
    for place, test, optional in checks:
        value = args[place] if isinstance(place, int) else options[place]
        if not (optional if value is None else test(value)):
            return False
    return True
