"""Ctrl-C, signal handlers and finalizers, which come between any two steps of pending work."""

import pytest
from fusing import run_fused

pytestmark = pytest.mark.usefixtures("on_the_cpu")

_KEYBOARD = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def test_ctrl_c_with_work_pending():
    program = """
        x = xt.ones(50_000)
        try:
            with xt.fuse():
                x += 1
                y = x * 3
                assert is_pending(y)
                signal.raise_signal(signal.SIGINT)
                x += 100
        except KeyboardInterrupt:
            print(is_pending(y), is_pending(x + 1), xt.sum(x), xt.sum(y))
    """
    assert run_fused(_KEYBOARD, program, mode="0") == "False False 100000.0 300000.0"


# Each call doubles the work, as only a long flush looks for signals.
_LONG_WORK = """
import signal
xt._native.set_loop_loader(lambda description: 0)
xt.set_num_threads(1)
size = 2**15

def queue_long_work():
    global size
    size *= 2
    assert size < 2**26, "no flush was cut short"
    x = xt.arange(size, dtype=xt.float64)
    for _ in range(270):
        xt.add(x[::-1], 1, out=x)
    return x

def is_right(x):
    return np.array_equal(x, np.arange(size) + 270)
"""


def test_ctrl_c_in_a_long_flush():
    program = """
        def interrupt(*args):
            raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        while True:
            x = queue_long_work()
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.01)
                x[0]
                while True:
                    pass
            except KeyboardInterrupt:
                if is_pending(x):
                    break
        print(is_right(x))
    """
    assert run_fused(_LONG_WORK, program) == "True"


def test_a_signal_handler_uses_the_arrays_of_a_long_flush():
    program = """
        seen = []
        def handler(*args):
            seen.append(is_pending(x))
            assert is_right(x + 0)
            x[...] *= 1
        signal.signal(signal.SIGALRM, handler)
        while True not in seen:
            x = queue_long_work()
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            x[0]
            signal.setitimer(signal.ITIMER_REAL, 0)
        print(is_right(x))
    """
    assert run_fused(_LONG_WORK, program) == "True"


def test_ctrl_c_on_entering_any_function_of_the_compiler(tmp_path):
    """Each function is interrupted once, from the import of LLVM to the loading of the code."""
    program = """
        import traceback
        met, interruptions = set(), 0

        def trace(frame, event, argument):
            code = frame.f_code
            is_chosen = "xtensor" in code.co_filename or "llvmlite" in code.co_filename
            place = code.co_filename, code.co_name, code.co_firstlineno
            if not is_chosen or place in met:
                return
            # Python would swallow an exception in a finalizer.
            if all(x.f_code.co_name != "__del__" for x, _ in traceback.walk_stack(frame)):
                met.add(place)
                raise KeyboardInterrupt

        x = xt.asarray(list(range(100)))
        x += x * 2
        while is_pending(x):
            sys.settrace(trace)
            try:
                xt._native.flush_all()
            except KeyboardInterrupt:
                interruptions += 1
            sys.settrace(None)
        print(interruptions > 20, xt.sum(x), xt.sum(x * x - 1), end=" ")
        print(xt.fuse.report().compiled > 1)
    """
    found = run_fused(program, mode="all", XTENSOR_CACHE_DIR=str(tmp_path))
    assert found == "True 14850 2955050 True"


def test_code_that_runs_during_compiling_uses_the_same_arrays():
    program = """
        from xtensor._cpu.loop_loader import load_loop
        x = xt.arange(100)
        y = x * 2 + 1

        def loader(description):
            global x
            if x is not None:
                x += y
                print(xt.sum(x))
                x = None
            return load_loop(description)

        xt._native.set_loop_loader(loader)
        print(xt.sum(y))
    """
    assert run_fused(program, mode="all").split() == ["14950", "10000"]


def test_frequent_signal_handlers_that_use_arrays():
    program = """
        import signal
        x, ticks, calls = xt.zeros(40_000), xt.zeros(40_000), 0

        def handler(*args):
            global calls
            calls += 1
            ticks[...] += 1 + 0 * x
            if calls % 3 == 0:
                assert xt.min(x) == xt.max(x)
            signal.setitimer(signal.ITIMER_REAL, 0.0005 * (calls < 100))

        signal.signal(signal.SIGALRM, handler)
        handler()
        rounds = 0
        while calls < 100:
            x += xt.roll(ticks, 1) * 0 + 1
            rounds += 1
        print(xt.all(x == rounds), xt.all(ticks == 100))
    """
    assert run_fused(program) == "True True"


def test_the_owner_of_an_input_is_freed_by_a_flush_and_uses_its_results():
    program = """
        import weakref
        total, seen = xt.zeros(40_000), []

        def finalize():
            seen.append(float(xt.max(total)))
            total[...] += 100

        values = np.ones(40_000)
        weakref.finalize(values, finalize)
        x = xt.asarray(values)
        total += x * 2
        total += x
        del values, x
        xt._native.flush_all()
        print(seen, xt.min(total))
    """
    assert run_fused(program) == "[3.0] 103.0"


def test_the_collector_runs_finalizers_that_flush_within_any_call():
    program = """
        import gc
        x, tally, finalized = xt.zeros((200, 200)), xt.zeros((200, 200)), 0

        class Cycle:
            def __init__(self):
                self.cycle = self

            def __del__(self):
                global finalized
                finalized += 1
                tally[...] += 1 + 0 * x
                if finalized % 2:
                    x[0, 0]
                if gc.isenabled():
                    Cycle()

        shared = np.zeros((200, 200))
        imported = xt.asarray(shared)
        for threshold in range(1, 9):
            Cycle()
            gc.set_threshold(threshold, 1, 10**6)
            for _ in range(25):
                halves = xt.concat([x[:100] + 1, (x.T + 1 + imported)[100:]])
                x[...] = xt.pad(halves.reshape(100, 400), 1)[1:-1, 1:-1].reshape(200, 200)
                x[1:] = x[:-1] + xt.sum(x * imported, axis=0)
        gc.disable()
        print(xt.all(x == 200), xt.all(tally == finalized), finalized > 100)
    """
    assert run_fused(program) == "True True True"


def test_pending_values_can_be_used_at_exit():
    program = """
        import atexit

        class Last:
            def __del__(self):
                self.write(1, b"%d" % int((self.x * 2 + 1)[5]))

        last = Last()
        last.x, last.write = xt.arange(100) * 3 - 1, os.write
        y = xt.arange(100) + 1
        atexit.register(lambda: print(xt.sum(y * y), flush=True))
    """
    assert run_fused(program, mode="all").split() == ["338350", "29"]
