"""Transfers, waiting, errors, the cache of kernels, and `xtensor.cuda`."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import DTYPES, LAYOUTS, assert_matches, make, sample
from calls import CALLS, matrix

import xtensor as xt
from xtensor._core.kernel_cache import cached

two_gpus = pytest.mark.skipif(xt.cuda.device_count() < 2, reason="needs two GPUs")

# These need a Python value, a shape that depends on the data, or a check of indices or values.
WAITING = {
    "allclose",
    "lstsq",
    "multigammaln",
    "quantile",
    *("nonzero", "repeat", "take", "take_along_axis", "x[mask]", "x[positions]"),
    *("unique_all", "unique_counts", "unique_inverse", "unique_values"),
    *("eig", "eigvals", "matrix_rank", "pinv", "svd", "svdvals"),
    *("bincount", "index_add", "put_along_axis", "scatter_reduce"),
    *("bernoulli", "categorical", "categorical, distinct", "normal", "uniform"),
}


@pytest.mark.parametrize("name", CALLS)
def test_nothing_waits_or_leaves_the_device_without_need(name, calls):
    x, expected = matrix(), CALLS[name](matrix("cpu"))
    calls.clear()
    result = CALLS[name](x)
    first = (result[0], expected[0]) if isinstance(result, tuple) else (result, expected)
    assert (first[0].device, first[0].shape) == (x.device, first[1].shape)
    downloads = [
        call[-1] for call in calls if call[0] in ("download", "collect_mail", "synchronize")
    ]
    assert bool(downloads) == (name in WAITING) and max(downloads, default=0) <= 16


def test_random_arrays_with_scalar_parameters_do_not_wait(calls):
    g = xt.random.Generator(0)
    g.uniform(1, 2, 5), g.normal(1, 2, 5), g.bernoulli(0.3, 5), g.integers(8, size=5)
    assert calls == []


def test_scalars_travel_as_arguments(calls):
    x = xt.ones(5, dtype=xt.complex128)
    y = xt.where(x == 1, x * np.float32(2) - (1 + 2j), 0)
    y[1:3] = 7
    y[xt.real(y) > 5] = 4
    assert calls == []
    assert y.tolist() == [1 - 2j, 4, 4, 1 - 2j, 1 - 2j]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_transfers_take_any_layout_and_dtype(dtype):
    values = sample((3, 5), dtype)
    for layout in LAYOUTS:
        with xt.defaults(device="cpu"):
            on_host = make(values, layout)
        assert_matches(on_host.to_device("cuda"), values)
        assert_matches(make(values, layout).to_device("cpu"), values)
    assert_matches(xt.asarray(on_host, dtype=bool, device="cuda"), values != 0)
    assert_matches(xt.astype(make(values), bool, device="cpu"), values != 0)


@two_gpus
def test_a_second_gpu(calls):
    there = xt.reshape(xt.arange(6.0, device="cuda:0"), (2, 3)).T.to_device("cuda:1")
    assert [call[0] for call in calls] == ["order_streams", "copy_peer", "order_streams"]
    assert [call[1] for call in calls] == [0, 1, 1]
    result = xt.sort(there @ xt.linalg.inv(xt.eye(2, device="cuda:1")), descending=True)
    assert (result.device, result.tolist()) == ("cuda:1", [[3, 0], [4, 1], [5, 2]])
    with pytest.raises(ValueError, match="cuda:1 and cuda:0"):
        there + xt.ones(2, device="cuda")


def test_names_of_devices():
    device = xt.Device("cuda")
    assert device is xt.Device("cuda:0") and device == "cuda" and device != "cpu"
    assert (device.type, device.index, str(device)) == ("cuda", 0, "cuda:0")
    assert device in xt.__array_namespace_info__().devices()
    with pytest.raises(RuntimeError, match="no device cuda:999"):
        xt.zeros(1, device="cuda:999")
    with pytest.raises(ValueError, match="cuda:-1"):
        xt.Device("cuda:-1")
    with pytest.raises(ValueError, match="cpu is not a CUDA device"):
        xt.cuda.synchronize("cpu")


def test_management():
    assert xt.cuda.is_available() and xt.cuda.runtime_version() >= (12, 0)
    found = xt.cuda.properties()
    assert found.name and found.supports_bfloat16 == (found.compute_capability >= (8, 0))
    before = xt.cuda.memory_stats().allocated
    x = xt.empty(2**20, dtype=xt.uint8)
    assert xt.cuda.memory_stats("cuda:0").allocated == before + x.nbytes
    del x
    xt.cuda.synchronize()
    xt.cuda.empty_cache()
    after = xt.cuda.memory_stats()
    assert after.allocated == before and 0 < after.free <= after.total == found.memory


def test_everything_works_after_memory_has_run_out(eager):
    x = xt.ones(3)
    for nbytes in 2 * xt.cuda.properties().memory, 2**62:
        with pytest.raises(MemoryError, match=f"{nbytes} bytes on device cuda:0"):
            xt.zeros(nbytes, dtype=xt.uint8)
    assert (x + x).tolist() == [2, 2, 2]


@pytest.mark.parametrize("bad", [5, -6, 2**62, -(2**63)])
def test_a_bad_index_is_an_index_error_and_no_fault(bad):
    x, positions = xt.zeros((4, 5)), xt.asarray([0] * 1000 + [bad])
    for use in x.__getitem__, lambda key: x.__setitem__(key, 1):
        with pytest.raises(
            IndexError, match=f"index {bad} is out of bounds for axis 1 with size 5"
        ):
            use((slice(None), positions))
    assert not xt.any(x)


@pytest.mark.parametrize("stack", [(), (2,), (2, 3)])
def test_singular_matrices_raise_as_on_the_cpu(stack):
    functions = xt.linalg.inv, xt.linalg.cholesky, lambda x: xt.linalg.solve(x, x)
    for function, device in itertools.product(functions, ["cpu", "cuda"]):
        with pytest.raises(xt.linalg.LinAlgError, match=r"is singular|not positive definite"):
            function(xt.zeros((*stack, 3, 3), device=device))
    assert not xt.any(xt.linalg.det(xt.zeros((*stack, 3, 3))))


def test_printing_fetches_only_what_it_shows(calls):
    x = xt.broadcast_to(xt.arange(2000), (10**9, 2000))
    on_host = xt.broadcast_to(xt.arange(2000, device="cpu"), x.shape)
    assert repr(x) == repr(on_host).removesuffix(")") + ", device='cuda:0')"
    assert max(call[-1] for call in calls) < 1000


def test_threads_share_the_device():
    def work(start):
        return [xt.sum(xt.arange(start, start + 100 + i, device="cuda")).item() for i in range(20)]

    with ThreadPoolExecutor(4) as pool:
        for start, sums in enumerate(pool.map(work, range(4))):
            assert sums == [sum(range(start, start + 100 + i)) for i in range(20)]


@pytest.mark.parametrize("damage", [b"", b"x" * 100, None], ids=["emptied", "replaced", "cut"])
def test_a_damaged_cache_entry_is_rebuilt(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("XTENSOR_CACHE_DIR", str(tmp_path))
    assert cached("key", lambda: b"first") == cached("key", lambda: b"unused") == b"first"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1] if damage is None else damage)
    assert cached("key", lambda: b"second") == cached("key", lambda: b"unused") == b"second"


def test_the_cache_takes_concurrent_writers_and_survives_without_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XTENSOR_CACHE_DIR", str(tmp_path))
    binary = bytes(range(256)) * 4000
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda i: cached(str(i // 8), lambda: binary), range(64))) == {binary}
    assert len(list(tmp_path.iterdir())) == 8
    monkeypatch.setenv("XTENSOR_CACHE_DIR", str(next(tmp_path.iterdir()) / "below a file"))
    assert cached("key", lambda: b"built") == b"built"
