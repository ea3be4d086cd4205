"""A pytest plugin that makes xtensor the only back end of SciPy's tests."""

import gc
import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

import xtensor as xt

gc.set_threshold(100_000)  # else it walks the 35,000 collected tests again and again


def _import_without(name: str, *hidden: str) -> ModuleType:
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    module = import_module(name)
    for other in hidden:
        del sys.modules[other]
    return module


def devices(xp: ModuleType) -> list[xt.Device | None]:
    """SciPy's fixture adds a list to `devices()`, which the 2025.12 standard makes a tuple."""
    return [*xp.__array_namespace_info__().devices(), None]


# It imports each back end that it finds, which takes seconds, and CuPy's fails without a GPU.
conftest = _import_without("scipy.conftest", "array_api_strict", "cupy", "dask", "jax", "torch")
conftest.xp_known_backends.add("xtensor")
_backend = pytest.param(xt, id="xtensor", marks=pytest.mark.array_api_backends)
vars(conftest).update(
    xp=pytest.fixture(params=[_backend])(conftest.xp.__wrapped__), devices=pytest.fixture(devices)
)


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """Collecting the files that never mention the `xp` fixture would take most of the time."""
    if collection_path.match("test_*.py") and not re.search(
        rb"\bxp\b", collection_path.read_bytes()
    ):
        return True
    return None
