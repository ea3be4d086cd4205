"""A pytest plugin that runs a suite on one device, for suites that use only the default device.

Where there is no GPU, "cuda" is the simulator of the project's own tests.
"""

import os
from collections.abc import Callable, Iterator
from typing import Any

import pytest

import xtensor as xt

NAME = os.environ["XTENSOR_CONFORMANCE_DEVICE"]
if NAME != "cpu":
    import simulator

    simulator.install_unless_there_is_a_gpu()
    from xtensor._cuda import driver

    LAUNCHES, launcher = [], driver.launcher

    def counting_launcher(*kernel: Any) -> Callable[..., None]:
        launch = launcher(*kernel)
        return lambda *arguments: LAUNCHES.append(None) or launch(*arguments)

    driver.launcher = counting_launcher
xt.set_defaults(device=NAME)


@pytest.fixture(autouse=True)
def runs_on_the_device(json_metadata: dict[str, Any]) -> Iterator[None]:
    for x in xt.asarray([1]), xt.asarray(1.0), xt.zeros(1), xt.arange(1), xt.eye(1):
        assert x.device == NAME
    if NAME == "cpu":
        yield
        return
    LAUNCHES.clear()
    yield
    json_metadata.update(card=xt.cuda.properties().name, launches=len(LAUNCHES))
