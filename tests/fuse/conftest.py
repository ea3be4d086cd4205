"""These tests choose for themselves when `fuse` is on."""

import pytest
from fusing import OFF, fuse_mode


@pytest.fixture(autouse=True)
def _only_within_blocks():
    with fuse_mode(OFF):
        yield
