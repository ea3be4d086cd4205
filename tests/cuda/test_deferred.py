"""Work that `fuse` has put off keeps its place on the default stream."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import simulator

import xtensor as xt
from xtensor import _native
from xtensor._cuda import driver

DEFAULT, PER_THREAD = 1, 2
SIZE = 9000


@contextmanager
def other_stream():
    if simulator.is_installed():
        driver.streams[0] = 77
        try:
            yield 77
        finally:
            driver.streams[0] = DEFAULT
    else:
        with driver.library.cuda.Stream(non_blocking=True) as stream:
            yield stream.ptr


@pytest.fixture
def x(eager):
    return xt.ones(SIZE)


@pytest.fixture
def events(x, calls, monkeypatch):
    """`calls`, with each launch and allocation and the stream that it is for."""
    launcher, allocate = driver.launcher, driver.allocate

    def noting_launcher(*kernel):
        launch = launcher(*kernel)
        return lambda stream, *rest: calls.append(("launch", stream)) or launch(stream, *rest)

    def noting_allocate(index, nbytes):
        calls.append(("allocate", driver.current_stream(index)))
        return allocate(index, nbytes)

    monkeypatch.setattr(driver, "launcher", noting_launcher)
    monkeypatch.setattr(driver, "allocate", noting_allocate)
    return calls


def test_nothing_is_put_off_on_another_stream(x, events):
    xt.cuda.synchronize()
    with xt.fuse(), other_stream() as stream:
        assert not _native.is_pending(x + 1)
    assert events[1:] == [("allocate", stream), ("launch", stream)]


@pytest.mark.parametrize("in_a_thread", [False, True])
def test_another_stream_waits_for_work_that_it_flushes(in_a_thread, x, events):
    def double(y):
        with other_stream() as stream:
            return stream, xt.multiply(y, 2).to_device("cpu")

    with xt.fuse(), ThreadPoolExecutor(1) as pool:
        y = x * 3 + 1
        assert events == []
        stream, z = pool.submit(double, y).result() if in_a_thread else double(y)
    wait = events.index(("order_streams", 0, DEFAULT, 0, stream))
    assert set(events[:wait]) == {("allocate", DEFAULT), ("launch", DEFAULT)}
    assert events[wait + 1 : wait + 3] == [("allocate", stream), ("launch", stream)]
    assert z.tolist() == [8] * SIZE and driver.current_stream(0) == DEFAULT


def test_a_new_thread_on_the_default_stream_needs_no_event(x, events):
    with xt.fuse(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(xt.Array.tolist, x * 3 + 1).result() == [4] * SIZE
    assert {event[0] for event in events} == {"allocate", "launch", "download"}


def test_a_consumer_waits_for_pending_work(x, events):
    with xt.fuse():
        (x + 1).__dlpack__(stream=PER_THREAD)
    assert events[1:] == [("launch", DEFAULT), ("order_streams", 0, DEFAULT, 0, PER_THREAD)]


@pytest.mark.parametrize("name", ["synchronize", "memory_stats", "empty_cache"])
def test_management_issues_pending_work_first(name, x, events, monkeypatch):
    function = getattr(driver, name)
    monkeypatch.setattr(driver, name, lambda index: events.append((name,)) or function(index))
    with xt.fuse():
        x += 1
        getattr(xt.cuda, name)()
    assert events[:2] == [("launch", DEFAULT), (name,)]
