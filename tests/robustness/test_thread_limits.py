"""threadpoolctl, and threads with small stacks."""

import pytest
from processes import linux_only, run


@pytest.mark.parametrize(
    "imports", ["threadpoolctl, xtensor as xt", "xtensor as xt, threadpoolctl"]
)
def test_threadpoolctl_lists_and_limits_the_pool(imports):
    program = f"""
        import {imports}
        xt.set_num_threads(3)
        (info,) = threadpoolctl.ThreadpoolController().select(user_api="xtensor").info()
        print(info["num_threads"], info["version"] == xt.__version__)
        for limit in (1,), (2, "xtensor"), (1, "blas"), (1000, "xtensor"):
            with threadpoolctl.threadpool_limits(*limit):
                print(xt.get_num_threads())
        print(xt.get_num_threads())
    """
    assert run(program).split() == ["3", "True", "1", "2", "3", "256", "3"]


@linux_only
def test_no_thread_starts_under_a_limit_of_one():
    program = """
        import os, threadpoolctl, xtensor as xt
        xt.set_num_threads(3)
        before = len(os.listdir("/proc/self/task"))
        for limit in 1, 2:
            with threadpoolctl.threadpool_limits(limit, "xtensor"):
                xt.exp(xt.ones(10**6))[0]
            print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run(program).split() == ["0", "1"]


_ON_A_SMALL_STACK = """
import os, threading, numpy as np, xtensor as xt
from xtensor import autograd, linalg, nn
from xtensor.nn import functional as F
xt.set_num_threads(3)
draw = xt.random.Generator(0).normal
big, x, images = draw(size=(1500, 1500)), draw(size=(200, 200)), draw(size=(2, 4, 20, 20))
half, order = x.astype(xt.float16).T[::2], xt.argsort(x)
work = [
    lambda: linalg.inv(big), lambda: linalg.slogdet(big)[1], lambda: linalg.cholesky(x @ x.T),
    lambda: linalg.svd(x)[1], lambda: linalg.eigvals(x), lambda: linalg.eigh(x)[0],
    lambda: linalg.qr(x)[1], lambda: (x * 1j) @ x, lambda: xt.fft.fftn(big), lambda: xt.sort(big),
    lambda: xt.sort(big, axis=None), lambda: xt.argsort(half), lambda: xt.top_k(x, 5, axis=0)[0],
    lambda: xt.var(half, axis=0), lambda: xt.argmax(x, axis=0), lambda: xt.cumsum(half, axis=0),
    lambda: xt.where(half > 0, half, x[0]), lambda: half @ x, lambda: x[order[0]], lambda: x[x > 0],
    lambda: xt.bincount(order[0]), lambda: xt.searchsorted(x[0], x), lambda: xt.unique_all(x)[1],
    lambda: xt.random.Generator(1).normal(size=10**5), lambda: xt.asarray(len(repr(x))),
    lambda: xt.einsum("ij,jk,kl", x, x, x), lambda: F.max_pool2d(images, 2),
    lambda: autograd.hessian(lambda v: xt.sum(xt.tanh(v) ** 3))(x[0, :3]),
    lambda: autograd.grad(lambda v: F.conv2d(v, images[..., :3, :3]).sum())(images),
    lambda: autograd.grad(lambda v: F.scaled_dot_product_attention(v, v, v).sum())(images),
    lambda: autograd.grad(lambda v: F.layer_norm(v, (200,))[0, 0])(x),
]
expected, found = [job() for job in work], []

def run():
    found.extend([job() for job in work])
    try:
        linalg.inv(xt.zeros((3, 3)))
    except linalg.LinAlgError as error:
        print(error)

threading.stack_size(max({} << 10, os.sysconf("SC_THREAD_STACK_MIN") + 4096))
thread = threading.Thread(target=run)
thread.start()
thread.join()
print(all(np.array_equal(a, b) for a, b in zip(expected, found, strict=True)))
"""


@pytest.mark.parametrize("kibibytes", [32, 128, 208, 2048])
def test_a_thread_with_a_small_stack_gets_the_same_results(kibibytes):
    assert run(_ON_A_SMALL_STACK.format(kibibytes)) == "linalg.inv: a matrix is singular\nTrue"
