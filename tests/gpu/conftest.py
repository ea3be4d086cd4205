"""Tests of the CUDA back end alone. They are collected only under `--device cuda`."""

import importlib.util

import pytest

import xtensor._cuda


@pytest.fixture
def calls(monkeypatch):
    """Lists the driver calls that move data, order streams or wait, as (name, *arguments)."""
    from xtensor._cuda import driver

    made = []

    def spy(name, real):
        def call(*arguments):
            made.append((name, *arguments))
            return real(*arguments)

        monkeypatch.setattr(driver, name, call)

    for name in "upload", "download", "synchronize", "order_streams", "copy_peer", "gemm":
        spy(name, getattr(driver, name))
    return made


@pytest.fixture
def fresh_plans():
    """For tests that change what plans are made from."""
    from xtensor._cuda import elementwise, fused, indexing, matmul, ordering, reductions

    def clear():
        for module in elementwise, fused, indexing, matmul, ordering, reductions:
            for value in vars(module).values():
                getattr(value, "cache_clear", int)()

    clear()
    yield
    clear()


@pytest.fixture
def real_driver():
    """A private copy of the real driver module, which imports without a GPU."""
    path = f"{xtensor._cuda.__path__[0]}/driver.py"
    spec = importlib.util.spec_from_file_location("real_driver", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
