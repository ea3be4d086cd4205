"""These tests are about the process and its host memory, whatever `--device` says."""

import faulthandler
import resource
import sys
from pathlib import Path

import pytest

import xtensor as xt


@pytest.fixture(autouse=True)
def _on_the_cpu(on_the_cpu):
    pass


@pytest.fixture
def capped():
    """Leaves the process 256 MiB more than it has. Gives a function that winds up a watchdog.

    A hang in native code cannot be interrupted, so after two minutes the watchdog ends the run.
    """
    xt.cuda.is_available()  # CuPy does not load in that room, and cannot be loaded a second time
    before = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()

    def wind_up():
        faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)

    wind_up()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, before[1]))
    yield wind_up
    resource.setrlimit(resource.RLIMIT_AS, before)
    faulthandler.cancel_dump_traceback_later()
