"""These tests choose for themselves when `fuse` is on."""

import pytest
from fusing import OFF, fuse_mode

from xtensor import _native


@pytest.fixture(autouse=True)
def _only_within_blocks():
    _native.flush_all()  # what other tests have left pending under XTENSOR_FUSE
    with fuse_mode(OFF):
        yield
