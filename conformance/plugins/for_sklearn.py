"""A pytest plugin that makes xtensor the only namespace of scikit-learn's array API tests."""

from collections.abc import Iterator
from pathlib import Path

from sklearn.utils import _array_api
from sklearn.utils._array_api import NamespaceAndDevice


def _combinations(include_numpy_namespaces: bool = True) -> Iterator[tuple[str, str, str]]:
    yield "xtensor", "cpu", "float64"
    yield "xtensor", "cpu", "float32"


def _mixtures() -> Iterator[tuple[NamespaceAndDevice, NamespaceAndDevice, str]]:
    ours, numpy = NamespaceAndDevice("xtensor", "cpu"), NamespaceAndDevice("numpy", None)
    yield ours, numpy, "xtensor to numpy"
    yield numpy, ours, "numpy to xtensor"


# The tests take their parameters from these as they are imported.
_array_api.yield_namespace_device_dtype_combinations = _combinations
_array_api.yield_mixed_namespace_input_permutations = _mixtures


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """Collecting the files that use neither would take most of the time."""
    if not collection_path.match("test_*.py"):
        return None
    text = collection_path.read_bytes()
    return (b"yield_namespace_device" not in text and b"yield_mixed_namespace" not in text) or None
