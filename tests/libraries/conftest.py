"""These tests need the `libraries` extra, and host memory."""

from importlib.util import find_spec

import pytest

NEEDED = "array_api_compat", "array_api_extra", "cubed", "distributed", "einops", "xarray"
collect_ignore_glob = [] if all(map(find_spec, NEEDED)) else ["test_*.py"]


@pytest.fixture(autouse=True)
def _on_the_cpu(on_the_cpu):
    pass
