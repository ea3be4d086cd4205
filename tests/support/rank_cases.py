"""Checks that every rank of a job runs: `mpiexec -n 2 python rank_cases.py cpu [case ...]`.

The oracle of training is one unwrapped model, which sees the batches of all ranks. A case that
fails ends the job.
"""

import copy
import pickle
import sys
import time
from contextlib import contextmanager, nullcontext

import ml_dtypes
import numpy as np

import xtensor as xt
from xtensor import autograd, nn
from xtensor.nn import distributed as dist
from xtensor.nn import functional as F

DDP = dist.DistributedDataParallel
RANK, SIZE = dist.rank(), dist.world_size()
RANKS = range(SIZE)
TINY = 100 / 2**20  # a bucket for about every parameter
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


@contextmanager
def raises(kind, *words):
    """As `pytest.raises`, which would take each rank longer to import than most cases take."""
    try:
        yield
    except kind as error:
        assert all(word in str(error) for word in words), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def host(x):
    return x.detach().to_numpy().copy()


def close(found, expected, tolerance=1e-12):
    assert found.shape == expected.shape
    assert np.allclose(host(found).astype("D"), host(expected).astype("D"), tolerance, tolerance)


def same_on_all_ranks(arrays):
    """By plain mpi4py, to be independent of what is tested."""
    if SIZE > 1:
        from mpi4py.MPI import COMM_WORLD

        own = [None if x is None else host(x).tobytes() for x in arrays]
        assert COMM_WORLD.allgather(own) == [own] * SIZE


def batch(rank, step=0, rows=3):
    return xt.asarray(np.random.default_rng([rank, step]).normal(size=(rows, 4)))


def layers(*names):
    model = nn.Module()
    for name in names:
        model.add_module(name, nn.Linear(4, 4, dtype=xt.float64))
    return model


def mlp():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 4)).to(dtype=xt.float64)


def pair(make=mlp, **options):
    """A wrapped model that began differently on each rank, and a plain one like rank 0's."""
    xt.random.seed(RANK)
    wrapped = DDP(make(), **{"bucket_cap_mb": TINY} | options)
    xt.random.seed(0)
    return wrapped, make()


def same_grads(wrapped, plain, tolerance=1e-12):
    same_on_all_ranks([x.grad for x in wrapped.parameters()])
    for found, expected in zip(wrapped.parameters(), plain.parameters(), strict=True):
        assert (found.grad is None) == (expected.grad is None)
        if found.grad is not None:
            assert (found.grad.dtype, found.grad.device) == (found.dtype, found.device)
            close(found.grad, expected.grad, tolerance)


def check_loss(loss, make=mlp, **options):
    """`loss(module, rank)` has the gradients of the mean of all ranks' losses."""
    wrapped, plain = pair(make)
    loss(wrapped.module, RANK).backward(**options)
    (sum(loss(plain, rank) for rank in RANKS) / SIZE).backward(**options)
    same_grads(wrapped, plain)
    return wrapped, plain


def energy(model, rank, step=0):
    return xt.mean(model(batch(rank, step)) ** 2)


@case
def weights_equal_those_of_one_process_on_the_joined_batch():
    for cap, block in (None, nullcontext), (TINY, nullcontext), (TINY, xt.fuse):
        wrapped, plain = pair(bucket_cap_mb=cap)
        for model, ranks in (wrapped, [RANK]), (plain, RANKS):
            optimizer = nn.optim.AdamW(model.parameters(), lr=0.01)
            for step in range(3):
                with block():
                    x = xt.concat([batch(rank, step) for rank in ranks])
                    optimizer.zero_grad(set_to_none=step != 2)
                    F.mse_loss(model(x), xt.sin(x)).backward()
                    nn.optim.clip_grad_norm_(model.parameters(), 0.5)
                    optimizer.step()
                same_on_all_ranks(model.parameters())
        for found, expected in zip(wrapped.parameters(), plain.parameters(), strict=True):
            close(found, expected, 1e-10)


@case
def averaging_can_be_switched_off_by_pytorchs_attribute():
    wrapped, plain = pair()
    for step in range(RANK + 2):
        wrapped.require_backward_grad_sync = step == RANK + 1
        energy(wrapped, RANK, step).backward()
    total = sum(energy(plain, rank, step) for rank in RANKS for step in range(rank + 2))
    (total / SIZE).backward()
    same_grads(wrapped, plain)


@case
def gradients_accumulate_with_and_without_no_sync():
    wrapped, plain = pair()
    with wrapped.no_sync():
        for step in range(RANK + 1):  # a rank that communicated here would be out of step
            energy(wrapped, RANK, step).backward()
    for step in 7, 8:
        energy(wrapped, RANK, step).backward()
    total = sum(energy(plain, rank, step) for rank in RANKS for step in (*range(rank + 1), 7, 8))
    (total / SIZE).backward()
    same_grads(wrapped, plain)


@case
def parameters_unused_on_some_or_all_ranks():
    def loss(model, rank):
        x = model.first(batch(rank)) if rank == 0 else batch(rank)
        return xt.sum(model.common(model.last(x) if rank == SIZE - 1 else x) ** 2)

    wrapped, _ = check_loss(loss, lambda: layers("first", "never", "common", "last"))
    assert wrapped.module.never.weight.grad is None


@case
def a_parameter_used_only_under_no_sync_on_one_rank():
    wrapped, plain = pair(lambda: layers("early", "late"))
    if RANK == 0:
        with wrapped.no_sync():
            energy(wrapped.module.early, 0).backward()
    energy(wrapped.module.late, RANK).backward()
    ((energy(plain.early, 0) + sum(energy(plain.late, rank) for rank in RANKS)) / SIZE).backward()
    same_grads(wrapped, plain)


@case
def a_parameter_in_the_graph_that_gets_no_gradient():
    @autograd.custom_vjp
    def first(x, y):
        return x + 0

    first.defvjp(lambda x, y: (x + 0, None), lambda _, g: (g, None))

    def loss(model, rank):
        return xt.sum(first(model.used(batch(rank)), model.cut(batch(rank))) ** 2)

    wrapped, _ = check_loss(loss, lambda: layers("used", "cut"))
    assert wrapped.module.cut.weight.grad is None


@case
def ranks_use_layers_in_different_orders():
    def loss(model, rank):
        one, other = (model.a, model.b)[:: -1 if rank % 2 else 1]
        return xt.sum(other(xt.tanh(one(batch(rank)))) ** 2)

    check_loss(loss, lambda: layers("a", "b"))


@case
def tied_frozen_sliced_and_empty_parameters():
    def make():
        model = layers("a", "b", "frozen")
        model.b.weight = model.a.weight
        model.frozen.requires_grad_(False)
        model.empty, model.scale = nn.Parameter(xt.zeros((0, 2))), nn.Parameter(xt.ones(()))
        return model

    def loss(model, rank):
        x = model.b(model.frozen(model.a(batch(rank))))
        return xt.sum(x * model.a.weight.T[rank % 4]) * model.scale + xt.sum(model.empty)

    wrapped, plain = check_loss(loss, make)
    close(wrapped.module.frozen.weight, plain.frozen.weight, 0)
    for model in wrapped.module, plain:
        model.zero_grad()
        model.frozen.requires_grad_(True)
        model.b.bias.requires_grad = False
    loss(wrapped.module, RANK).backward()
    (sum(loss(plain, rank) for rank in RANKS) / SIZE).backward()
    same_grads(wrapped, plain)
    for model in wrapped.module, plain:
        model.scale.backward()  # a pass that begins at a parameter
    same_grads(wrapped, plain)


@case
def several_forwards_before_one_backward():
    check_loss(lambda model, rank: sum(energy(model, rank, step) for step in range(2 + rank)))


@case
def two_backwards_through_one_forward():
    wrapped, plain = pair()
    for loss in energy(wrapped, RANK), sum(energy(plain, rank) for rank in RANKS) / SIZE:
        loss.backward(retain_graph=True)
        (2 * loss).backward()
    same_grads(wrapped, plain)


@case
def checkpoints_are_averaged():
    check_loss(lambda model, rank: xt.sum(autograd.checkpoint(model)(batch(rank)) ** 2))


@case
def other_leaves_keep_their_own_gradients():
    wrapped, plain = pair()
    x, expected = autograd.variable(batch(RANK)), autograd.variable(batch(RANK))
    y = wrapped(x)
    y.retain_grad()
    xt.sum(y**2).backward()
    xt.sum(plain(expected) ** 2).backward()
    close(x.grad, expected.grad)
    close(y.grad, 2 * y)


@case
def backward_to_some_inputs():
    wrapped, plain = pair()
    energy(wrapped, RANK).backward(inputs=[wrapped.module[0].bias])
    (sum(energy(plain, rank) for rank in RANKS) / SIZE).backward(inputs=[plain[0].bias])
    same_grads(wrapped, plain)


@case
def second_derivatives():
    models = check_loss(energy, create_graph=True)
    for model in models:
        penalty = sum(xt.sum(x.grad**2) for x in model.parameters())
        model.zero_grad()
        penalty.backward()
    same_grads(*models)


@case
def one_rank_alone_may_evaluate_differentiate_and_copy():
    wrapped, plain = pair(lambda: nn.Sequential(mlp(), nn.BatchNorm1d(4, dtype=xt.float64)))
    if RANK == 0:
        x = autograd.variable(batch(0))
        wrapped(x)
        found, expected = (autograd.grad(lambda x, m=m: m(x)[0, 0])(x) for m in (wrapped, plain))
        close(found, expected)
        weights = {name: value.detach() for name, value in wrapped.named_parameters()}
        autograd.grad(lambda w: xt.sum(nn.functional_call(wrapped, w, batch(0))))(weights)
        xt.sum(wrapped(x)).backward(inputs=[x])
        xt.sum(plain(x)).backward()
        wrapped.average = [copy.deepcopy(wrapped).forward]
    dist.barrier()
    assert all(x.grad is None for x in wrapped.parameters())
    energy(wrapped, RANK).backward()
    same_on_all_ranks([x.grad for x in wrapped.parameters()])


@case
def a_gan():
    (generator, plain_generator), (critic, plain_critic) = pair(), pair()

    def train(generator, critic, ranks):
        optimizers = [nn.optim.SGD(model.parameters(), lr=0.1) for model in (generator, critic)]
        for step in range(2):
            real, noise = (xt.concat([batch(r, step + k) for r in ranks]) for k in (0, 5))
            fake = generator(noise)
            critic.zero_grad()
            xt.mean(critic(real)).backward()
            (-xt.mean(critic(fake.detach()))).backward()
            optimizers[1].step()
            generator.zero_grad()
            with critic.no_sync() if step and isinstance(critic, DDP) else nullcontext():
                xt.mean(critic(fake) ** 2).backward()
            optimizers[0].step()
        return [*generator.parameters(), *critic.parameters()]

    found = train(generator, critic, [RANK])
    same_on_all_ranks(found)
    for x, expected in zip(found, train(plain_generator, plain_critic, RANKS), strict=True):
        close(x, expected)


@case
def a_model_that_one_rank_skips_and_models_that_share_a_layer():
    def make():
        trunk = mlp()
        return nn.Sequential(trunk, mlp()), nn.Sequential(trunk, mlp()), mlp()

    def loss(models, rank):
        total = energy(models[0], rank) + energy(models[1], rank, 1)
        return total + energy(models[2], rank) if rank == 0 else total

    xt.random.seed(RANK)
    wrapped = nn.ModuleList(map(DDP, make()))
    xt.random.seed(0)
    plain = nn.ModuleList(make())
    loss(wrapped, RANK).backward()
    (sum(loss(plain, rank) for rank in RANKS) / SIZE).backward()
    same_grads(wrapped, plain)


@case
def half_and_mixed_dtypes_are_rounded_once_and_do_not_overflow():
    dtypes = xt.float16, xt.float32, xt.bfloat16, xt.float16, xt.float64, xt.complex64
    model = nn.Module()
    for k, dtype in enumerate(dtypes):
        model.register_parameter(f"p{k}", nn.Parameter(xt.ones(3, dtype=dtype)))
    wrapped = DDP(model)

    def gradient(dtype, rank):
        limits = xt.finfo(dtype)
        values = [float(limits.max) * 0.75, 1 + rank, float(limits.smallest_normal) / 4]
        return xt.asarray(values, dtype=dtype)

    sum(
        xt.sum((x * gradient(x.dtype, RANK)).real).astype(xt.float64) for x in model.parameters()
    ).backward()
    same_on_all_ranks([x.grad for x in wrapped.parameters()])
    for x in model.parameters():
        expected = sum(host(gradient(x.dtype, rank)).astype("D") / SIZE for rank in RANKS)
        assert x.grad.dtype == x.dtype
        assert np.allclose(host(x.grad).astype("D"), expected, 1e-5, 0)


@case
def a_gradient_of_several_messages():
    model = nn.Module()
    model.weight = nn.Parameter(xt.zeros(2**20 + 3, device="cpu"))
    wrapped, ramp = DDP(model), xt.arange(2**20 + 3.0, device="cpu")
    wrapped.module.weight.backward(ramp * RANK)
    assert xt.all(abs(model.weight.grad - ramp * (SIZE - 1) / 2) < 1e-9)


@case
def buffers_follow_rank_0():
    def make():
        model = nn.BatchNorm1d(4, dtype=xt.float64)
        model.register_buffer("noise", xt.random.random((3, 2)).T, persistent=False)
        model.register_buffer("fixed", xt.broadcast_to(xt.random.random(()) > 0.5, (2,)))
        return model

    wrapped, plain = pair(make)
    same_on_all_ranks(wrapped.buffers())
    for step in range(2):
        energy(wrapped, RANK, step).backward()
        plain(batch(0, step))
        for found, expected in zip(wrapped.buffers(), plain.buffers(), strict=True):
            close(found, expected, 0)
    wrapped, _ = pair(make, broadcast_buffers=False)
    energy(wrapped, RANK).backward()
    close(wrapped.module.running_mean, 0.1 * xt.mean(batch(RANK), axis=0))


@case
def keys_copies_and_moves():
    wrapped, plain = pair()
    assert list(wrapped.state_dict()) == [f"module.{key}" for key in plain.state_dict()]
    (sum(energy(plain, rank) for rank in RANKS) / SIZE).backward()
    for twin in copy.deepcopy(wrapped), pickle.loads(pickle.dumps(wrapped)), DDP(wrapped.module):
        energy(twin, RANK).backward()
        same_grads(twin, plain)
    twin = wrapped  # which outlives the later wrapper of its module
    twin.zero_grad()
    xt.mean(twin.to(dtype=xt.float32)(batch(RANK).astype(xt.float32)) ** 2).backward()
    same_grads(twin, plain, 1e-5)


@case
def a_gradient_that_was_kept_is_not_overwritten():
    wrapped, _ = pair()
    energy(wrapped, RANK).backward()
    kept = wrapped.module[0].weight.grad
    before = kept.copy()
    wrapped.zero_grad()
    energy(wrapped, RANK, 1).backward()
    assert not xt._native.is_shared(kept)  # which would keep `fuse` from putting off work on it
    close(kept, before, 0)


@case
def a_collective_call_within_backward():
    @autograd.custom_vjp
    def shared(x):
        return x + 0

    shared.defvjp(lambda x: (x + 0, None), lambda _, g: (dist.all_reduce(g.copy(), "mean"),))
    wrapped, _ = pair()
    x = autograd.variable(batch(0))
    (xt.sum(shared(x)) * RANK + energy(wrapped, RANK)).backward()
    close(x.grad, xt.full_like(x, (SIZE - 1) / 2))
    same_on_all_ranks([x.grad for x in wrapped.parameters()])


def values_of(rank, dtype):
    values = np.random.default_rng(rank).integers(0, 8, (5, 3))
    return (values * (1 + 2j) if np.dtype(dtype).kind == "c" else values).astype(dtype)


@case
def all_reduce_and_broadcast_of_any_dtype_and_strides():
    halves = "float16", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
    for dtype in "bool", "int8", "uint64", *halves, "float32", "float64", "complex64":
        kind = np.dtype(dtype).kind
        ops = {"b": "min max", "i": "sum min max", "u": "sum min max", "c": "sum mean"}
        stack = np.stack([values_of(rank, dtype) for rank in RANKS])
        wide = stack.astype(complex if kind == "c" else float)
        for op in [*ops.get(kind, "sum mean min max").split(), "broadcast"]:
            x = xt.asarray(values_of(RANK, dtype))
            view, expected = x.T[::-1, ::2], values_of(RANK, dtype)
            result = (
                dist.broadcast(view, SIZE - 1) if op == "broadcast" else dist.all_reduce(view, op)
            )
            expected[::2] = (wide[-1] if op == "broadcast" else getattr(wide, op)(axis=0))[::2]
            assert result.dtype == x.dtype and result.device == x.device
            assert np.allclose(host(x).astype("D"), expected.astype("D"), 1e-6), (dtype, op)
            same_on_all_ranks([result, view])


@case
def all_reduce_at_the_edges():
    x = [np.nan if RANK == SIZE - 1 else 1.0, np.nan if RANK == 0 else 1.0]
    for op in "min", "max":
        assert np.isnan(host(dist.all_reduce(x, op))).all()
    for dtype in xt.float16, xt.float32, xt.float64:
        largest = xt.full(2, xt.finfo(dtype).max, dtype=dtype)
        close(dist.all_reduce(largest.copy(), "mean"), largest, 1e-15)
    assert dist.all_reduce(2**60 + 1).item() == SIZE * (2**60 + 1)
    assert dist.all_reduce(RANK, "mean").item() == (SIZE - 1) / 2
    assert dist.all_reduce(True).item() == SIZE
    assert dist.broadcast(np.float32(RANK)).item() == 0
    for call in dist.all_reduce, dist.broadcast:
        assert call(xt.zeros((2, 0))).shape == (2, 0)
    large = xt.arange(300_001, device="cpu")
    assert xt.all(dist.all_reduce(large.copy()) == SIZE * large)


@case
def collective_calls_work_in_place():
    loss = xt.sum(autograd.variable([1.0, 2.0]))
    assert not dist.all_reduce(loss).requires_grad
    assert loss.item() == 3 * SIZE
    foreign = np.ones(4)
    dist.all_reduce(foreign[::2])
    assert foreign.tolist() == [SIZE, 1, SIZE, 1]
    weight = nn.Parameter([float(RANK)])
    dist.broadcast(weight)
    assert weight.tolist() == [0] and weight.requires_grad


ONE_RANK = list(CASES)  # the others need company


@case
def buckets_arrive_while_backward_runs():
    from xtensor.nn._distributed import buckets

    made, arrived, make = [], [], buckets.Buckets.__init__

    @autograd.custom_vjp
    def slow(x):
        return x + 0

    def pull(_, g):
        arrived.append(len(made[0].unsent) == 2 and not (made[0].messages or made[0].request))
        if not arrived[-1]:
            time.sleep(0.02)  # as a long kernel would, which does not call MPI
        return (g,)

    slow.defvjp(lambda x: (x + 0, None), pull)
    wrapped = DDP(nn.Sequential(nn.Linear(4, 256), nn.Linear(256, 256)), bucket_cap_mb=0)
    x = wrapped.module[0](xt.ones(4, dtype=xt.float32))
    for _ in range(200):
        x = slow(x)
    buckets.Buckets.__init__ = lambda self, *args: made.append(self) or make(self, *args)
    try:
        xt.sum(wrapped.module[1](x)).backward()
    finally:
        buckets.Buckets.__init__ = make
    assert arrived[-1]  # the last layer's means were there before the first layer's turn


@case
def a_pass_within_a_pass_is_refused():
    @autograd.custom_vjp
    def nesting(x):
        return x + 0

    def pull(_, g):
        with raises(RuntimeError, "backward: another pass is averaging"):
            inner.backward()
        return (g,)

    nesting.defvjp(lambda x: (x + 0, None), pull)
    wrapped, plain = pair()
    inner = energy(wrapped, RANK, 1)
    nesting(energy(wrapped, RANK)).backward()
    (sum(energy(plain, rank) for rank in RANKS) / SIZE).backward()
    same_grads(wrapped, plain)


@case
def calls_that_differ_raise_on_all_ranks():
    odd = RANK == 1
    with raises(RuntimeError, "all_reduce: rank 0 has an array of float64 (2, 3)", "(3, 2)"):
        dist.all_reduce(xt.zeros((3, 2) if odd else (2, 3)))
    with raises(RuntimeError, "broadcast:", "float32", "rank 1 has an array of int32"):
        dist.broadcast(xt.zeros(2, dtype=xt.int32 if odd else xt.float32))
    with raises(RuntimeError, "'sum'", "'max'"):
        dist.all_reduce(1, "max" if odd else "sum")
    with raises(RuntimeError, "src=0", "src=1"):
        dist.broadcast(1, int(odd))
    wrapped, _ = pair()
    with raises(RuntimeError, "rank 0 is in backward, but rank 1 in barrier"):
        dist.barrier() if odd else energy(wrapped, RANK).backward()
    assert all(x.grad is None for x in wrapped.parameters())
    assert dist.all_reduce(1).item() == SIZE


@case
def models_that_differ_raise_on_all_ranks():
    odd = RANK == 1
    with raises(RuntimeError, "DistributedDataParallel: rank 0 has 'weight' of float32 (2, 3)"):
        DDP(nn.Linear(2, 3) if odd else nn.Linear(3, 2))
    with raises(RuntimeError, "rank 1 has 'weight' of float16"):
        DDP(nn.Linear(2, 2, dtype=xt.float16 if odd else None))
    with raises(RuntimeError, "'bias'", "rank 1 has nothing more"):
        DDP(nn.Linear(2, 2, bias=not odd))
    with raises(RuntimeError, "bucket_cap_mb"):
        DDP(mlp(), bucket_cap_mb=1 + odd)
    wrapped = DDP(nn.Linear(2, 2)).to(dtype=xt.float64 if odd else xt.float32)
    with raises(RuntimeError, "backward: rank 0 has 'weight' of float32", "float64"):
        xt.sum(wrapped([1, 2])).backward()
    wrapped.module.bias = nn.Parameter(wrapped.module.bias)
    with raises(RuntimeError, "'bias' is newer", "wrap the model again"):
        xt.sum(wrapped([1, 2])).backward()


@case
def a_forked_child_knows_its_rank_but_cannot_communicate():
    import multiprocessing

    def child():
        assert (dist.rank(), dist.world_size()) == (RANK, SIZE)
        with raises(RuntimeError, "barrier: only a rank"):
            dist.barrier()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0


def main(device, *names):
    if device != "cpu":
        import simulator

        simulator.install_unless_there_is_a_gpu()
    xt.set_defaults(device=device)
    for name in names or CASES:
        CASES[name]()
        dist.barrier()
        if RANK == 0:
            print("passed", name, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
