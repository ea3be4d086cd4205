"""Where `fuse` holds, as a block or a decorator, and what it reports."""

import asyncio
import contextvars
import ctypes
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from fusing import ALL, LARGE, ON, fuse_mode, run_fused

import xtensor as xt
from xtensor._native import is_pending

pytestmark = pytest.mark.usefixtures("on_the_cpu")


def is_on():
    return is_pending(xt.arange(LARGE) + 1)


def test_a_block_puts_work_off_until_it_ends():
    assert not is_on()
    with xt.fuse():
        y = xt.arange(LARGE) * 2
        assert is_pending(y) and (y.shape, y.dtype, y.strides) == ((LARGE,), xt.int64, (8,))
        assert is_pending(y[::2].T) and len(y) == LARGE and is_pending(y)
    assert not is_pending(y) and not is_on() and y[3] == 6


def test_small_ops_run_at_once_unless_they_follow_pending_work():
    with xt.fuse():
        assert not is_pending(xt.arange(10) + 1)
        assert is_pending((xt.arange(LARGE) + 1)[:10] + 1)
        with fuse_mode(ALL):
            assert is_pending(xt.arange(10) + 1)


def test_medium_ops_are_put_off_once_a_process_has_run_many():
    program = """
        x = xt.empty(10_000)
        pending = [is_pending(x + 1) for _ in range(5000)]
        print(pending[0], pending[-1])
    """
    assert run_fused(program) == "False True"


def test_only_the_outermost_block_flushes():
    block = xt.fuse()
    with block:
        with block:
            y = xt.arange(LARGE) * 2
        assert is_pending(y) and is_on()
        with xt.fuse(enabled=False):
            assert not is_on() and not is_pending(y + 1)
            with block:
                assert is_on()
            assert not is_on()
        assert is_on()
    assert not is_on()


def test_a_block_can_switch_off_what_the_process_has_on():
    with fuse_mode(ON):
        assert is_on() and not xt.fuse(enabled=False)(is_on)() and is_on()


def test_an_exception_leaves_the_work_before_it_done():
    x = xt.zeros(LARGE)
    with pytest.raises(ValueError, match="broadcast"), xt.fuse():
        x += 1
        x += xt.ones(3)
        x += 1
    assert not is_pending(x) and not is_on() and xt.all(x == 1)


@pytest.mark.parametrize("decorator", [xt.fuse, xt.fuse()], ids=["bare", "called"])
def test_a_decorated_function(decorator):
    def scaled(x, /, factor=2, *, depth=0):
        """Its docstring."""
        assert is_on()
        return fused(x * factor, depth=depth - 1) if depth else x * factor

    fused = decorator(scaled)
    y = fused(xt.ones(LARGE), factor=3, depth=2)
    assert not is_pending(y) and not is_on() and xt.all(y == 12)
    assert (fused.__name__, fused.__doc__) == ("scaled", "Its docstring.")
    assert inspect.signature(fused) == inspect.signature(scaled)


class Model:
    @xt.fuse
    def method(self):
        return self, is_on()

    @classmethod
    @xt.fuse
    def of_the_class(cls):
        return cls, is_on()

    @property
    @xt.fuse
    def attribute(self):
        return is_on()


def test_methods():
    model = Model()
    assert model.method() == (model, True) and model.of_the_class() == (Model, True)
    assert model.attribute


def test_fuse_can_be_pickled():
    assert pickle.loads(pickle.dumps(xt.fuse)) is xt.fuse


@pytest.mark.parametrize("wrong", [True, 3, "all"])
def test_what_is_no_function_is_refused(wrong):
    with pytest.raises(TypeError, match="fuse: expected a function"):
        xt.fuse(wrong)


def test_a_generator_is_fused_only_while_it_runs():
    seen = []

    @xt.fuse
    def steps():
        try:
            factor = yield xt.arange(LARGE) + 1
            try:
                yield factor, is_on()
            except KeyError:
                yield is_on()
        finally:
            seen.append(is_on())
        return "result"

    assert inspect.isgeneratorfunction(steps)
    running = steps()
    assert not is_pending(next(running)) and not is_on()
    assert running.send(5) == (5, True) and running.throw(KeyError()) and not is_on()
    with pytest.raises(StopIteration, match="result"):
        next(running)
    closed = steps()
    next(closed)
    closed.close()
    assert seen == [True, True] and not is_on()


def test_a_coroutine_is_fused_and_the_tasks_beside_it_are_not():
    async def look():
        before = is_on()
        await asyncio.sleep(0)
        return before, is_on()

    async def main():
        return await asyncio.gather(xt.fuse(look)(), look(), xt.fuse(look)())

    assert inspect.iscoroutinefunction(xt.fuse(look))
    assert asyncio.run(main()) == [(True, True), (False, False), (True, True)]


def test_an_asynchronous_generator_is_refused():
    async def steps():
        yield

    with pytest.raises(TypeError, match="fuse: "):
        xt.fuse(steps)


def test_a_block_holds_for_its_own_thread():
    with ThreadPoolExecutor(1) as pool, xt.fuse():
        y = xt.arange(LARGE) + 1
        assert not pool.submit(is_on).result()
        assert pool.submit(xt.fuse(is_on)).result() and is_pending(y)


def test_the_report_counts_groups_and_the_lines_that_flush():
    x = xt.arange(LARGE)
    xt.fuse.report(reset=True)
    with xt.fuse():
        line = inspect.currentframe().f_lineno
        for _ in range(3):
            int(xt.sum(x * 2 + 1))
        str(x * 2 - 1)
    report = xt.fuse.report()
    assert report.groups == 4
    assert report.flushes == ((__file__, line + 2, 3), (__file__, line + 3, 1))
    assert "4 groups run" in str(report) and f"3 flushes at {__file__}:{line + 2}" in str(report)
    assert xt.fuse.report(reset=True) == report and xt.fuse.report() == (0, 0, 0, 0, ())


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("", "False False"), ("1", "False True"), ("all", "True True")],
)
def test_the_environment_switches_it_on(mode, expected):
    program = f"print(is_pending(xt.ones(3)), is_pending(xt.ones({LARGE})))"
    assert run_fused(program, mode=mode) == expected


def test_a_wrong_setting_is_refused():
    with pytest.raises(AssertionError, match="ValueError: XTENSOR_FUSE is 'yes', but must be 0, 1"):
        run_fused("", mode="yes")


def test_a_block_that_a_generator_leaves_open_stays_its_own():
    @xt.fuse
    def states():
        with xt.fuse(enabled=False):
            yield is_on()
            yield is_on()
        with xt.fuse():
            yield is_on()
            yield is_on()

    assert [(inside, is_on()) for inside in states()] == [(False, False)] * 2 + [(True, False)] * 2


def test_a_block_in_a_copied_context_ends_with_its_work_done():
    with xt.fuse():
        context = contextvars.copy_context()
    assert not is_pending(context.run(xt.fuse(lambda: xt.arange(LARGE) + 1)))


def test_work_does_not_wait_on_memory_whose_address_was_taken():
    x = xt.ones(LARGE)
    items = (ctypes.c_double * LARGE).from_address(x.data_ptr)
    with xt.fuse():
        y = x * 2
        items[0] = 5
        x += 1
        assert items[1] == 2
    assert y[0] == 2
