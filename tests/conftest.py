"""Options for the whole suite.

`--device` chooses where arrays are made; "cuda" is simulated where there is no GPU.
XTENSOR_TEST_EXAMPLES sets how many examples Hypothesis tries per test; they are the same on every
run. Compiled kernels are kept in .pytest_cache, unless XTENSOR_CACHE_DIR names a folder.
"""

import os
import zlib
from importlib import import_module
from pathlib import Path

import pytest
import simulator
from both_ways import allowing
from hypothesis import HealthCheck, settings

import xtensor as xt
from xtensor._namespace.array import printing

GPU_TESTS = Path(__file__).parent / "cuda"
HOST_TESTS = Path(__file__).parent / "robustness"

pytest.register_assert_rewrite("arrays", "factorisations", "fused_cases", "records")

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
    parser.addoption("--no-pool", action="store_true", help="turn CuPy's memory pool off")
    parser.addoption("--share", type=int, default=1, help="run one in so many tests outside cuda/")


def _fill_results_of_cublas(driver):
    """Initcheck misses the writes of Hopper's bulk copies, and would report all their readers."""
    plan_product = driver.gemm

    def gemm(index, sizes, a, b, c, accumulate):
        multiply, size = plan_product(index, sizes, a, b, c, accumulate), c.dtype.itemsize
        batches, rows, columns, _ = sizes
        shape, strides = (batches, columns, rows * size), (c.between * size, c.leading * size, 1)

        def filling(left, right, result, tf32):
            driver.wrap(index, result, shape, strides, xt.uint8, None).fill(255)
            multiply(left, right, result, tf32)

        return multiply if accumulate else filling

    driver.gemm = gemm


def pytest_configure(config):
    os.environ.setdefault("XTENSOR_CACHE_DIR", str(config.rootpath / ".pytest_cache" / "kernels"))
    if config.getoption("--device") != "cpu":
        simulator.install_unless_there_is_a_gpu()
    if config.getoption("--no-pool"):  # it would hide overruns from compute-sanitizer
        import_module("cupy").cuda.set_allocator(None)
        _fill_results_of_cublas(import_module("xtensor._cuda.driver"))
    xt.set_defaults(device=config.getoption("--device"))


def pytest_ignore_collect(collection_path, config):
    foreign = GPU_TESTS if config.getoption("--device") == "cpu" else HOST_TESTS
    return collection_path == foreign or None


def _applies(item, config):
    if item.get_closest_marker("real_gpu" if simulator.is_installed() else "simulated"):
        return False
    if config.getoption("--device") != "cpu" and "on_the_cpu" in item.fixturenames:
        return False
    drawn = zlib.crc32(item.nodeid.encode()) % config.getoption("--share") == 0
    return drawn or item.path.parent == GPU_TESTS


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _applies(item, config)])
    items[:] = [item for item in items if _applies(item, config)]


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("--device") != "cpu":
        terminalreporter.write_line(f"CUDA device: {xt.cuda.properties().name}")


@pytest.fixture
def on_the_cpu():
    """For tests of host memory, whatever `--device` says."""
    with xt.defaults(device="cpu"):
        yield


@pytest.fixture(autouse=True)
def _printing_style(request):
    """Collecting tests/numpy imports xtensor.numpy, which changes how all arrays print."""
    printing.style.is_numpys = request.path.parent.name == "numpy"


@pytest.fixture(autouse=True)
def _no_twins():
    """Tests use small arrays, which for some functions would go to NumPy and test only that."""
    with allowing(shortcuts=True, twins=False):
        yield
