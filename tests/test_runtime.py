"""Settings, the thread pool and the allocator."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import linux_only, run

import xtensor as xt
from xtensor import _native
from xtensor._cpu.resources import cgroup_quotas

pytestmark = pytest.mark.usefixtures("on_the_cpu")


def test_the_default_dtype_governs_creation():
    with xt.defaults(dtype=xt.float32):
        made = [xt.zeros(1), xt.empty(1), xt.full(1, 0.5), xt.asarray(1.0), xt.asarray([1.0])]
        made += [xt.arange(2.0), xt.linspace(0, 1, 2), xt.eye(1), xt.fft.fftfreq(2)]
        assert {x.dtype for x in made} == {xt.float32}
        assert xt.asarray([1j]).dtype == xt.asarray(1j).dtype == xt.complex64
        assert xt.asarray(np.ones(1)).dtype == xt.asarray([np.ones(1)]).dtype == xt.float64
        assert xt.__array_namespace_info__().default_dtypes()["complex floating"] == xt.complex64
    assert xt.zeros(1).dtype == xt.float64


def test_a_defaults_block_is_local_to_its_thread_and_ends_on_error():
    with pytest.raises(KeyError), xt.defaults(dtype=xt.float32), ThreadPoolExecutor() as pool:
        assert pool.submit(xt.zeros, 1).result().dtype == xt.float64
        raise KeyError
    assert xt.zeros(1).dtype == xt.float64


def test_set_defaults_reaches_all_threads():
    assert (
        run("""
        import threading, xtensor as xt
        xt.set_defaults(dtype=xt.float32)
        threading.Thread(target=lambda: print(xt.zeros(1).dtype)).start()
    """)
        == "float32"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: xt.set_defaults(dtype=xt.int8), "int8"),
        (lambda: xt.set_defaults(dtype=xt.float32, device="tpu"), "tpu"),
        (lambda: xt.set_num_threads(0), "not 0"),
        (lambda: xt.set_num_threads(10**30), "threads"),
    ],
)
def test_a_bad_setting_changes_nothing(change, cause):
    threads = xt.get_num_threads()
    with pytest.raises(ValueError, match=cause):
        change()
    assert (xt.zeros(1).dtype, xt.get_num_threads()) == (xt.float64, threads)


def test_show_config(capsys):
    xt.show_config()
    assert f"instruction set  {_native.instruction_sets()[0]}" in capsys.readouterr().out


def test_each_instruction_set_can_be_forced():
    program = "from xtensor import _native; print(_native.instruction_sets()[0])"
    for name in _native.instruction_sets()[1]:
        assert run(program, XTENSOR_CPU_ISA=name) == name
    with pytest.raises(AssertionError, match="XTENSOR_CPU_ISA is 'mmx'"):
        run(program, XTENSOR_CPU_ISA="mmx")


def test_import_loads_nothing_slow():
    assert (
        run("import sys, xtensor as xt; xt.ones(2) + 1; print('ml_dtypes' in sys.modules)")
        == "False"
    )


@linux_only
def test_the_thread_count_follows_the_environment():
    report = "import xtensor; print(xtensor.get_num_threads())"
    assert run(report, OMP_NUM_THREADS="3,1") == "3"
    assert (
        run(f"import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {report}") == "1"
    )


def test_cgroup_quotas(tmp_path):
    (tmp_path / "pod/job").mkdir(parents=True)
    (tmp_path / "pod/cpu.max").write_text("250000 100000\n")
    (tmp_path / "pod/job/cpu.max").write_text("max 100000\n")
    assert list(cgroup_quotas(str(tmp_path), ["0::/pod/job"])) == [3]
    (tmp_path / "cpu").mkdir()
    (tmp_path / "cpu/cpu.cfs_quota_us").write_text("50000\n")
    (tmp_path / "cpu/cpu.cfs_period_us").write_text("100000\n")
    assert list(cgroup_quotas(str(tmp_path), ["4:cpu,cpuacct:/"])) == [1]


def test_a_forked_child_computes():
    assert (
        run("""
        import os, xtensor as xt
        xt.set_num_threads(4)
        x = xt.ones((1000, 1000))
        xt.sum(x @ x)
        if os.fork() == 0:
            os._exit(float(xt.sum(x @ x + x)) != 1001e6)
        print(os.wait()[1])
    """)
        == "0"
    )


def test_python_threads_compute_at_once():
    def work(seed):
        values = np.random.default_rng(seed).integers(-99, 99, (300, 300)).astype(float)
        x = xt.asarray(values)
        return all(
            xt.sum(x @ x + x * i).item() == (values @ values + values * i).sum() for i in range(10)
        )

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(6)))


def test_long_kernels_release_the_gil():
    assert (
        run("""
        import sys, threading, xtensor as xt
        sys.setswitchinterval(1000)
        x, go, ran = xt.ones(2**20), threading.Event(), []
        threading.Thread(target=lambda: (go.wait(), ran.append(True))).start()
        go.set()
        for _ in range(10_000):
            if not ran:
                xt.exp(x)
        print(bool(ran))
    """)
        == "True"
    )


@pytest.mark.parametrize("attempt", range(3))
def test_exit_with_daemon_threads_and_live_exports(attempt):
    assert (
        run("""
        import threading, time, weakref, numpy as np, xtensor as xt
        x, started = xt.ones(2**16), threading.Barrier(4)
        exports = np.from_dlpack(x), x.__dlpack__(), xt.from_dlpack(np.ones(3))
        class Slow:
            def __del__(self):
                time.sleep(0.02)
            def __array__(self, dtype=None, copy=None):
                a = np.ones(2)
                weakref.finalize(a, time.sleep, 0.001).atexit = False
                return a
        last_to_go = Slow()
        def spin(slow=Slow()):
            started.wait()
            while True:
                xt.add(slow, 1)
                np.from_dlpack(xt.exp(x)[[0, 1]])
        for _ in range(3):
            threading.Thread(target=spin, daemon=True).start()
        started.wait()
        print("done")
    """)
        == "done"
    )


@pytest.mark.parametrize("size", [1, 1000, 3_000_000])
def test_blocks_are_aligned_reused_and_cleared(size):
    address = xt.ones(size).data_ptr
    again = xt.zeros(size)
    assert address % 64 == 0 and again.data_ptr == address
    assert not xt.any(again)


@linux_only
def test_the_cache_gives_way_before_memory_runs_out():
    assert "cannot allocate 2147483648 bytes on device cpu\n6.0" in run("""
        import resource, xtensor as xt
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, -1))
        for mebibytes in range(100, 220, 20):
            xt.empty(mebibytes << 20, dtype=xt.uint8)
        xt.fft.rfft(xt.ones(2**21))
        try:
            xt.empty(2**28)
        except MemoryError as error:
            print(error)
        print(xt.sum(xt.ones(6)))
    """)


def test_a_thread_with_a_small_stack():
    assert (
        run("""
        import os, threading, xtensor as xt
        x = xt.ones((300, 300), dtype=xt.float16).T[::2]
        threading.stack_size(max(2**16, os.sysconf("SC_THREAD_STACK_MIN")))
        threading.Thread(target=lambda: print(xt.cumulative_sum(xt.sum(x * x, axis=0))[0])).start()
    """)
        == "150.0"
    )


def test_threads_that_assign_through_disjoint_masks_lose_nothing():
    x, even = xt.zeros(10**6), xt.arange(10**6) % 2 == 0
    with ThreadPoolExecutor(2) as pool:
        for value in range(1, 20):
            list(pool.map(x.__setitem__, [even, ~even], [value] * 2))
            assert xt.all(x == value)


def test_huge_broadcasts_fail_at_once():
    with pytest.raises(ValueError, match="too big"):
        xt.broadcast_to(xt.ones((), dtype=xt.int8), 2**63 - 1)
    huge = xt.broadcast_to(xt.ones((), dtype=xt.int64), 2**50)
    with pytest.raises(MemoryError):
        huge**huge
    with pytest.raises(MemoryError):
        xt.ones(3)[xt.broadcast_to(xt.ones((), dtype=xt.uint64), 2**50)]
    with pytest.raises(ValueError, match="3 != 4"):
        xt.broadcast_to(xt.ones((), dtype=xt.int8), (2**40, 3)) @ xt.ones((4, 4))
