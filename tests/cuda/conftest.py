"""Tests of the CUDA back end alone. They are collected only under `--device cuda`."""

import importlib.util
import re
from contextlib import contextmanager

import pytest
from fusing import ALL, OFF, fuse_mode

import xtensor._cuda
from xtensor import _native


@pytest.fixture
def eager():
    """Whatever XTENSOR_FUSE says, work is put off only within blocks."""
    _native.flush_all()
    with fuse_mode(OFF):
        yield


@pytest.fixture
def everything_compiled():
    """Gives a block in which every op is put off, and every group is compiled at once."""

    @contextmanager
    def block():
        with fuse_mode(ALL), xtensor.fuse():
            yield

    return block


@pytest.fixture
def fresh_plans():
    """For tests that change what plans are made from."""
    from xtensor._cuda.backend import backends

    def clear():
        for backend in backends.values():
            backend.plans.clear()

    clear()
    yield
    clear()


@pytest.fixture
def calls(monkeypatch, fresh_plans):
    """Lists the driver calls that move data, order streams or wait, as (name, *arguments)."""
    from xtensor._cuda import driver

    made = []

    def spy(name, real):
        def call(*arguments):
            made.append((name, *arguments))
            return real(*arguments)

        monkeypatch.setattr(driver, name, call)

    for name in "upload", "download", "collect_mail", "synchronize", "order_streams", "copy_peer":
        spy(name, getattr(driver, name))
    return made


@pytest.fixture
def launched(monkeypatch, fresh_plans, eager):
    """Lists the C++ type of each kernel launched, and ("gemm", sizes, dtype, tf32) for cuBLAS."""
    from xtensor._cuda import driver, gpu

    made, load, launcher, gemm = [], gpu.Gpu.kernel, driver.launcher, driver.gemm

    def named(self, source, name):
        return re.search("using Kernel = (.*);", source)[1], load(self, source, name)

    def noting_launcher(kernel, *grid):
        launch = launcher(kernel[1], *grid)
        return lambda *arguments: made.append(kernel[0]) or launch(*arguments)

    def noting_gemm(index, sizes, a, *rest):
        multiply = gemm(index, sizes, a, *rest)
        return lambda *given: made.append(("gemm", sizes, a.dtype, given[3])) or multiply(*given)

    monkeypatch.setattr(gpu.Gpu, "kernel", named)
    monkeypatch.setattr(driver, "launcher", noting_launcher)
    monkeypatch.setattr(driver, "gemm", noting_gemm)
    return made


@pytest.fixture
def real_driver():
    """A private copy of the real driver module, which imports without a GPU."""
    path = f"{xtensor._cuda.__path__[0]}/driver.py"
    spec = importlib.util.spec_from_file_location("real_driver", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
