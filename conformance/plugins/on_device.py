"""A pytest plugin that runs a suite on one device, for suites that use only the default device.

Where there is no GPU, "cuda" is the simulator of the project's own tests.
"""

import os
from collections.abc import Iterator
from typing import Any

import pytest

import xtensor as xt

NAME = os.environ["XTENSOR_CONFORMANCE_DEVICE"]
if NAME != "cpu":
    import simulator

    simulator.install_unless_there_is_a_gpu()
xt.set_defaults(device=NAME)


@pytest.fixture(autouse=True)
def runs_on_the_device(json_metadata: dict[str, Any]) -> Iterator[None]:
    for x in xt.asarray([1]), xt.asarray(1.0), xt.zeros(1), xt.arange(1), xt.eye(1):
        assert x.device == NAME
    if NAME == "cpu":
        yield
        return
    from xtensor._cuda.backend import gpus

    gpu = gpus[xt.Device(NAME).index]
    before = gpu.launches
    yield
    json_metadata.update(card=xt.cuda.properties().name, launches=gpu.launches - before)
