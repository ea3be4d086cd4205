"""Forks, other processes, exits and kills."""

import os
import signal
import subprocess
import sys
import textwrap
import time

import pytest
from processes import run

import xtensor as xt
from xtensor import nn

_BUSY = """
import os, signal, threading, numpy as np, xtensor as xt
from xtensor import autograd, nn
xt.set_num_threads(3)
w, started = autograd.variable(xt.ones(200_000)), threading.Barrier(5)
jobs = [
    lambda: xt.sum(w * 2).backward(),
    lambda: xt.sum(w).backward(),
    lambda: np.from_dlpack(xt.sort(xt.random.normal(size=30_000))),
    lambda: xt.ones((200, 200)) @ xt.ones((200, 200)),
]

def repeat(job):
    started.wait()
    while True:
        job()

for job in jobs:
    threading.Thread(target=repeat, args=[job], daemon=True).start()
started.wait()
"""


def test_fork_while_other_threads_compute_and_differentiate():
    program = f"""{_BUSY}
for _ in range(12):
    if os.fork() == 0:
        signal.alarm(60)
        own = nn.Linear(300, 300).to(dtype=xt.float64)
        xt.sum(own(xt.ones((300, 300)))).backward()
        os._exit(not xt.all(own.weight.grad == 300))
    assert os.wait()[1] == 0
print("done")
"""
    assert run(program) == "done"


def test_fork_while_another_thread_is_in_numpys_blas():
    program = """
        import os, signal, threading, xtensor as xt
        x, started = 2 * xt.eye(300), threading.Event()

        def repeat():
            while True:
                xt.linalg.inv(x)
                started.set()

        threading.Thread(target=repeat, daemon=True).start()
        started.wait()
        for _ in range(12):
            if os.fork() == 0:
                signal.alarm(60)
                os._exit(xt.linalg.inv(x)[0, 0].item() != 0.5)
            assert os.wait()[1] == 0
        print("done")
    """
    assert run(program) == "done"


def test_exit_while_threads_differentiate_and_exports_are_alive():
    program = f"""{_BUSY}
x = xt.ones(10**6)
exports = [np.from_dlpack(x), memoryview(x), x.__dlpack__(max_version=(1, 0)), xt.exp(w)]
exports.append(exports)
print("done")
"""
    assert run(program) == "done"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method):
    program = f"""
        import multiprocessing, xtensor as xt
        xt.set_num_threads(2)
        x = xt.ones((300, 300))
        x @ x
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            products = pool.starmap(xt.matmul, [(x * i, x.T[::-1]) for i in range(4)])
        print(*[xt.unique_values(y).item() for y in products])
    """
    assert run(program) == "0.0 300.0 600.0 900.0"


def test_a_process_killed_while_it_saves_leaves_a_whole_checkpoint(tmp_path):
    path = tmp_path / "model.safetensors"
    nn.save({"step": 0, "weight": xt.zeros(2**21)}, path)
    program = """
        import itertools, sys, xtensor as xt
        from xtensor import nn
        for step in itertools.count(1):
            nn.save({"step": step, "weight": xt.full(2**21, float(step))}, sys.argv[1])
    """

    def drafts():
        return set(tmp_path.iterdir()) - {path}

    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(program), path]) as child:
        try:
            # Stopped first, so that the kill is known to fall while a draft is on the disk.
            while True:
                assert child.poll() is None
                if drafts():
                    child.send_signal(signal.SIGSTOP)
                    os.waitpid(child.pid, os.WUNTRACED)
                    if drafts():
                        break
                    child.send_signal(signal.SIGCONT)
                time.sleep(0.001)
        finally:
            child.kill()
    assert child.returncode == -signal.SIGKILL and drafts()
    state = nn.load(path)
    assert state["weight"].size == 2**21 and xt.all(state["weight"] == state["step"])
    nn.save({"step": -1}, path)
    assert nn.load(path) == {"step": -1}
