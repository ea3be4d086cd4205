"""Options for the whole suite.

`--device` chooses where arrays are made. XTENSOR_TEST_EXAMPLES sets how many examples Hypothesis
tries per test; they are the same on every run.
"""

import os

import pytest
from hypothesis import HealthCheck, settings

import xtensor as xt

pytest.register_assert_rewrite("arrays", "records")

settings.register_profile(
    "xtensor",
    max_examples=int(os.environ.get("XTENSOR_TEST_EXAMPLES", "30")),
    derandomize=True,
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("xtensor")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the default device of the tests' arrays")


def pytest_configure(config):
    xt.set_defaults(device=config.getoption("--device"))


@pytest.fixture
def on_the_cpu():
    """For tests of host memory, whatever `--device` says."""
    with xt.defaults(device="cpu"):
        yield
