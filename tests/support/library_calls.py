"""The primitives that a device's array library computes by a function of the same name."""

from xtensor import _native

_COMPOSED = "linalg.pinv", "linalg.lstsq"
LIBRARY_CALLS = {
    name: primitive.options
    for name, primitive in _native.registry.items()
    if primitive.family == "library" and name not in _COMPOSED
}
