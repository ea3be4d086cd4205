"""When loops are compiled, their cache on disk, and doing without a compiler."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from fusing import run_fused

pytestmark = pytest.mark.usefixtures("on_the_cpu")

_THREE_LOOPS = """
x = xt.arange(1000)
results = [int(xt.sum(y(x))) for y in (lambda x: x * x + 1, lambda x: -x - x, lambda x: ~x & x)]
assert results == [332834500, -999000, 0]
report = xt.fuse.report()
assert (report.compile_seconds > 0) == (report.compiled + report.loaded > 0)
print(report.compiled, report.loaded)
"""


def compiled_and_loaded(folder):
    return tuple(
        map(int, run_fused(_THREE_LOOPS, mode="all", XTENSOR_CACHE_DIR=str(folder)).split())
    )


def test_a_second_process_compiles_only_what_is_damaged(tmp_path):
    count, loaded = compiled_and_loaded(tmp_path)
    assert count >= 3 and loaded == 0
    assert compiled_and_loaded(tmp_path) == (0, count)
    entries = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (emptied, _), (cut, code), (changed, other) = list(entries.items())[:3]
    emptied.write_bytes(b"")
    cut.write_bytes(code[:-9])
    changed.write_bytes(other[:200] + bytes([other[200] ^ 1]) + other[201:])
    assert compiled_and_loaded(tmp_path) == (3, count - 3)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == entries


def test_processes_that_fill_one_folder_at_once(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        counts = set(map(sum, pool.map(compiled_and_loaded, [tmp_path / "new"] * 3)))
    assert counts == {len(list((tmp_path / "new").iterdir()))}


def test_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    count, loaded = compiled_and_loaded(tmp_path / "file" / "below")
    assert count >= 3 and loaded == 0


def test_new_sizes_and_scalars_compile_nothing():
    program = """
        @xt.fuse
        def step(x, rate):
            y = x.copy()
            y[1:-1, 1:-1] += rate * (x[2:, 1:-1] + x[1:-1, :-2] - 2 * x[1:-1, 1:-1])
            return y, xt.sum(xt.exp(-y * rate) * x, axis=1)

        def loops_for(rows, columns, rate):
            step(xt.random.normal(size=(rows, columns)), rate)
            report = xt.fuse.report(reset=True)
            return report.compiled + report.loaded

        print(loops_for(100, 200, 0.1) > 0)
        print([loops_for(*x) for x in [(101, 333, 0.25), (700, 128, 1), (64, 3001, 0.0)]])
    """
    assert run_fused(program, mode="all").splitlines() == ["True", "[0, 0, 0]"]


def test_llvm_is_loaded_only_once_a_group_is_hot():
    program = """
        step = xt.fuse(lambda x: x * x - x + 1)
        x = xt.ones(100_000)
        step(x)
        print("llvmlite" in sys.modules)
        for _ in range(100_000):
            if "llvmlite" in sys.modules:
                break
            step(x)
        report = xt.fuse.report()
        print(report.compiled + report.loaded, xt.all(step(x) == 1))
    """
    assert run_fused(program, mode="0").split() == ["False", "1", "True"]


_NO_LLVM = """
import warnings
sys.modules["llvmlite"] = None
x = xt.asarray(list(range(100)))
"""


def test_without_llvmlite_there_is_one_warning():
    program = """
        with warnings.catch_warnings(record=True, action="always") as caught:
            print(xt.sum(x * x + 1), xt.max(-x - x), xt.fuse.report().compiled)
        print(*[f"{w.category.__name__}: {w.message}"[:40] for w in caught])
    """
    assert run_fused(_NO_LLVM, program, mode="all").splitlines() == [
        "328450 0 0",
        "RuntimeWarning: fuse cannot use llvmlite",
    ]


def test_that_warning_is_raised_once_where_warnings_are_errors():
    program = """
        warnings.simplefilter("error")
        total = xt.sum(x * x + 1)
        for _ in range(2):
            try:
                print(total)
            except RuntimeWarning:
                print("raised")
    """
    assert run_fused(_NO_LLVM, program, mode="all").split() == ["raised", "328450"]
