"""`python -m xtensor`: what it swaps, what it leaves, and what a program sees of it."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.usefixtures("on_the_cpu")


@pytest.fixture
def run(tmp_path):
    """Writes the files, and runs the command in their folder."""

    def run(*arguments, runner=("-m", "xtensor"), **files):
        for name, text in files.items():
            path = tmp_path / f"{name.replace('_in_', '/')}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))
        command = [sys.executable, *runner, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def test_the_programs_own_files_get_xtensor_and_libraries_keep_numpy(run):
    helper = """
        '''A docstring.'''
        from __future__ import annotations
        from numpy import *
        from numpy.linalg import inv
        from numpy.random import default_rng
        import numpy.fft, numpy.ma

        def made(n: tuple[len([n])] = 2):
            return [zeros(n), inv(eye(n)), default_rng(0).random(n), numpy.fft.fft([1, 2])]
    """
    main = """
        import sys, helper, numpy as np, scipy.linalg, xtensor as xt
        print(all(isinstance(x, xt.Array) for x in [*helper.made(), np.ones(2)]))
        print(helper.__doc__, helper.made.__annotations__, helper.numpy.ma.__name__)
        print(sys.modules['numpy'].zeros is not np.zeros, scipy.linalg._basic.np.__name__)
        x = np.ones(100_000)
        print(xt._native.is_pending(x + 1))
    """
    done = run("main.py", main=main, helper=helper)
    assert done.stdout.splitlines() == [
        "True",
        "A docstring. {'n': 'tuple[len([n])]'} numpy.ma",
        "True numpy",
        "True",
    ], done.stderr


@pytest.mark.parametrize("command", [["app/__main__.py"], ["app"], ["-m", "app"]])
def test_a_program_starts_and_fails_as_under_python(run, command):
    program = """
        import sys, numpy as np
        print(__name__, __file__, sys.argv, sys.path[0], sys.modules['__main__'].np is np)

        def fail(x):
            return x[len(x)] + 1 / 0

        1 + fail([1, 2] * 2)
    """
    plain = run(*command, "--report", "-m", runner=(), app_in___main__=program)
    done = run(*command, "--report", "-m")
    assert (done.returncode, done.stdout) == (plain.returncode, plain.stdout)
    lines = [line for line in plain.stderr.splitlines() if "runpy" not in line]
    assert done.stderr.splitlines() == lines


def test_the_exit_status_is_the_programs(run):
    assert run("a.py", a="import sys; sys.exit(7)").returncode == 7
    done = run("b.py", b="x = (")
    assert (
        done.returncode == 1 and done.stderr.startswith('  File "') and "SyntaxError" in done.stderr
    )


@pytest.mark.parametrize("command", [[], ["missing.py"], ["-m", "missing.part"], ["--what"]])
def test_a_bad_command_is_refused(run, command):
    done = run(*command)
    assert done.returncode == 2 and done.stderr.startswith("python -m xtensor: ")


def test_no_bytecode_is_shared_with_plain_python(run, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    files = {"main": "import helper", "helper": "import numpy; print(numpy.__name__)"}
    printed = [run("main.py", runner=runner, **files).stdout for runner in [(), ("-m", "xtensor")]]
    assert [*printed, run("main.py", runner=()).stdout] == ["numpy\n", "xtensor.numpy\n", "numpy\n"]


def test_the_report_lists_what_ran_in_numpy(run):
    program = "import numpy as np\nfor _ in 1, 2: np.i0(np.sort(np.random.rand(9)))"
    report = run("--report", "a.py", a=program).stderr
    assert "2 × i0" in report and "2 × random.rand" in report and "sort" not in report


def test_a_clock_waits_for_the_work_before_it(run):
    program = """
        import time, timeit, numpy as np, xtensor as xt
        y = np.ones(100_000) + 1
        time.perf_counter()
        print(xt._native.is_pending(y))
        kept = []
        timeit.timeit(lambda: kept.append(y + 1) or kept[0], number=1)
        print(xt._native.is_pending(kept[0]))
    """
    assert run("a.py", a=program).stdout == "False\nFalse\n"


def test_a_library_is_given_numpys_arrays_and_the_same_containers(run):
    library = """
        import numpy as np
        kinds = lambda *values: [type(x).__module__ for x in values]
        class Table:
            def __getitem__(self, key): return kinds(*key)
            def __setitem__(self, key, value): print(kinds(key, value))
        def call(f, log, named):
            log.append(0)
            return kinds(f(), log[0], named['x'][0])
    """
    program = """
        import sys; sys.path.append('site-packages')
        import library, numpy as np, xtensor as xt
        x, table = np.ones(2), library.Table()
        log = [x]
        print(library.call(lambda: x, log, named={'x': (x,)}), len(log), table[x, x])
        table[x] = x
        table.values = x
        print(library.kinds(table.values))
        log[0][0] = 5
        print(x)
        x.requires_grad = True
        print(library.kinds(x, x.sum()))
    """
    done = run("a.py", a=program, **{"site-packages_in_library": library})
    assert done.stdout.splitlines() == [
        "['numpy', 'numpy', 'numpy'] 2 ['numpy', 'numpy']",
        "['numpy', 'numpy']",
        "['numpy']",
        "[5. 1.]",
        "['xtensor', 'xtensor']",
    ], done.stderr


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes(run, method):
    program = f"""
        import multiprocessing, numpy as np

        def work(x):
            return np.cumsum(x * 2), x.max()

        if __name__ == '__main__':
            with multiprocessing.get_context('{method}').Pool(1) as pool:
                print(pool.map(work, [np.arange(3), np.ones(2)]))
    """
    assert run("a.py", a=program).stdout == run("a.py", runner=()).stdout != ""


def test_a_file_that_uses_numba_keeps_numpy(run):
    pytest.importorskip("numba")
    kernels = """
        import numba, numpy as np

        @numba.njit
        def doubled(x):
            return x * np.full(len(x), 2)
    """
    program = "import kernels, numpy as np; print(kernels.doubled(np.arange(3)))"
    assert run("a.py", a=program, kernels=kernels).stdout == "[0 2 4]\n"


def test_a_worker_that_is_sent_a_function_runs_as_the_program_does(run):
    pytest.importorskip("joblib")
    program = """
        import helper, joblib, numpy as np

        def work():
            return helper.is_array(np.ones(2)), isinstance(np.ones(2).sum(), float)

        print(joblib.Parallel(2)([joblib.delayed(work)()]))
    """
    helper = "import numpy\ndef is_array(x): return isinstance(x, numpy.ndarray)"
    assert run("a.py", a=program, helper=helper).stdout == "[(True, True)]\n"


def test_a_type_that_its_extension_has_not_finished_can_be_called(run):
    pytest.importorskip("_testbuffer", reason="this Python was built without its test modules")
    main = """
        import _testbuffer, numpy as np
        print(np.asarray(_testbuffer.ndarray([1, 2, 3], [3], format="i")).sum())
    """
    assert run("main.py", main=main).stdout == "6\n"
