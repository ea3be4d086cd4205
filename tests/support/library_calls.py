"""The primitives that a device's array library computes by a function of the same name."""

from xtensor import _native

_COMPOSED = "linalg.pinv", "linalg.lstsq"
LIBRARY_CALLS = {
    name: tuple(option for option in primitive.options if option != "any_sign")  # xtensor's own
    for name, primitive in _native.registry.items()
    if primitive.family == "library" and name not in _COMPOSED
}
