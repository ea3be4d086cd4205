"""A pytest plugin that runs a suite on one device, for suites that use only the default device."""

import os

import pytest

import xtensor as xt

DEVICE = xt.Device(os.environ["XTENSOR_CONFORMANCE_DEVICE"])
xt.set_defaults(device=DEVICE)


@pytest.fixture(autouse=True)
def new_arrays_land_on_the_device() -> None:
    for x in xt.asarray([1]), xt.asarray(1.0), xt.zeros(1), xt.arange(1), xt.eye(1):
        assert x.device == DEVICE
