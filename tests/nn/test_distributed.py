"""Data-parallel training: on ranks that these tests start, and as the only rank."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
import rank_cases
import ranks
from processes import linux_only, run

import xtensor as xt
from xtensor import autograd, nn
from xtensor.nn import distributed as dist

CASES = Path(rank_cases.__file__)


def test_every_case_on_two_ranks(pytestconfig):
    output = ranks.launch(2, CASES, pytestconfig.getoption("--device"))
    assert output.count("passed ") == len(rank_cases.CASES)


@pytest.mark.usefixtures("on_the_cpu")
def test_three_ranks_whose_shares_round():
    names = [
        name for name in rank_cases.CASES if name.startswith(("weights", "param", "all_reduce_at"))
    ]
    assert ranks.launch(3, CASES, "cpu", *names).count("passed ") == len(names) > 0


@pytest.mark.parametrize("name", rank_cases.ONE_RANK)
def test_a_script_without_a_launcher_is_the_only_rank(name):
    assert (dist.rank(), dist.world_size()) == (0, 1)
    state = xt.random.get_state()
    try:
        rank_cases.CASES[name]()
    finally:
        xt.random.set_state(state)


@pytest.mark.usefixtures("on_the_cpu")
def test_mpi_is_not_imported_until_several_ranks_need_it():
    program = """
        import os, sys
        from xtensor import nn
        print("mpi4py" in sys.modules)
        if "PMI_RANK" not in os.environ:
            model = nn.distributed.DistributedDataParallel(nn.Linear(1, 1))
            nn.distributed.all_reduce(model([1.0])).item()
            print("mpi4py" in sys.modules)
    """
    assert run(program, PMI_RANK="0", PMI_SIZE="2") == "False"
    assert run(program) == "False\nFalse"


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: dist.all_reduce(1, "avg"), ValueError, "all_reduce: op must be"),
        (lambda: dist.all_reduce(xt.arange(2), "mean"), TypeError, "int64 cannot hold a mean"),
        (lambda: dist.all_reduce(xt.asarray([True])), TypeError, "bool cannot hold a sum"),
        (lambda: dist.all_reduce(1j, "max"), TypeError, "complex numbers have no max"),
        (lambda: dist.all_reduce({"loss": 1}), TypeError, "all_reduce: needs an array"),
        (lambda: dist.all_reduce(np.ones(2, ">f8")), TypeError, "all_reduce: needs an array"),
        (lambda: dist.broadcast(xt.broadcast_to(xt.ones(1), (2,))), ValueError, "read-only"),
        (lambda: dist.broadcast(1, 1), ValueError, "broadcast: src must be below"),
        (lambda: dist.broadcast(1, -1), ValueError, "broadcast: src must be at least 0"),
        (lambda: autograd.grad(dist.all_reduce)(1.0), RuntimeError, "has no derivative"),
        (lambda: autograd.vmap(dist.broadcast)(xt.ones(2)), RuntimeError, "broadcast: .* vmap"),
        (lambda: dist.DistributedDataParallel(abs), TypeError, "needs a Module"),
        (
            lambda: dist.DistributedDataParallel(nn.ReLU(), bucket_cap_mb=-1),
            ValueError,
            "bucket_cap_mb must be at least 0",
        ),
    ],
)
def test_refusals(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


# Rank 1 does `early` before it starts MPI, `inside` in a backward pass, and `late` after a step.
TRAINING = """
import os, signal, sys, time
import xtensor as xt
from xtensor import nn
odd = os.environ["PMI_RANK"] == "1"
if odd: {early}
model = nn.distributed.DistributedDataParallel(nn.Linear(1, 1))
x = xt.autograd.variable(xt.ones(1, dtype=xt.float32))
same = xt.autograd.custom_vjp(lambda x: x + 0)
def pull(_, g):
    if odd: {inside}
    return (g,)
same.defvjp(lambda x: (x + 0, None), pull)
while True:
    try:
        same(model(x)).backward()
    except ArithmeticError:
        break
    if odd: {late}
    else: {other}
"""
BUSY = "time.sleep(600)"
FAILURES = {
    "an exception before MPI starts": ({"early": "raise OSError('no data')"}, "OSError: no data"),
    "an exit before MPI starts": ({"early": "sys.exit('no data')"}, "no data"),
    "an exception": ({"late": "[][0]", "other": BUSY}, "IndexError"),
    "an exit": ({"late": "sys.exit(3)", "other": BUSY}, "Rank 1 exited with status 3"),
    "a kill": ({"late": "os.kill(os.getpid(), signal.SIGKILL)"}, "Killed"),
    "fewer batches": ({"late": "break"}, "backward: rank 1 has ended, while rank 0 waits"),
    "an exception caught halfway": ({"inside": "1 / 0"}, "rank 1 has ended"),
}


def training(**lines):
    nothing = dict.fromkeys(["early", "late", "inside", "other"], "pass")
    return ranks.start(2, "-c", TRAINING.format(**nothing | lines))


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("failure", FAILURES)
def test_a_rank_that_fails_ends_the_job(failure):
    lines, words = FAILURES[failure]
    status, output = ranks.finish(training(**lines))
    assert status != 0 and words in output, output


@pytest.mark.usefixtures("on_the_cpu")
def test_ctrl_c_reaches_a_rank_that_waits():
    ignoring = "signal.signal(signal.SIGINT, signal.SIG_IGN); print('ready', flush=True)"
    restoring = "signal.signal(signal.SIGINT, signal.default_int_handler)"  # a CI may ignore it
    program = f"""if True:
        import signal, time
        from xtensor.nn import distributed
        {restoring}
        distributed.barrier()
        if distributed.rank(): {ignoring}; {BUSY}
        distributed.barrier()
    """
    job = ranks.start(2, "-c", program)
    assert job.stdout.readline().startswith("ready")
    job.send_signal(signal.SIGINT)
    status, output = ranks.finish(job)
    assert status != 0 and "KeyboardInterrupt" in output, output


@linux_only
@pytest.mark.usefixtures("on_the_cpu")
def test_ranks_share_the_cores_and_one_may_end_long_before_another():
    program = """if True:
        import sys, time, numpy, threadpoolctl
        from xtensor.nn import distributed
        pools = {pool["user_api"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        try:
            sys.exit(1)
        except SystemExit as caught:
            assert caught.code == 1
        if distributed.rank() == 0:
            time.sleep(0.2)
            print(pools["xtensor"], pools["blas"])
        sys.exit()
    """
    own, blas = map(int, ranks.launch(2, "-c", program).split())
    assert 1 <= own == blas <= max(1, len(os.sched_getaffinity(0)) // 2)
