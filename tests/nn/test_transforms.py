"""`functional_call`, and layers under the transforms, against loops and `torch.func`."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from arrays import make, read
from fused_cases import SMALL, Call, each_of
from transform_checks import assert_close, check_all, check_vmap

import xtensor as xt
from xtensor import nn
from xtensor.autograd import BatchedError, grad, jacfwd, jacrev, vmap
from xtensor.nn import functional_call


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs the peers extra")


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


@each_of(SMALL)
def test_each_layer_under_every_transform(case):
    call = Call(case)
    args = [call.args[k] for k in call.places]
    check_all(call.function, args)

    def both(*own):
        loss = grad(lambda *own: xt.sum(xt.sin(call.function(*own))), range(len(own)))
        return call.function(*own), loss(*own)

    for in_axes in product([0, None], repeat=len(args)):
        if 0 in in_axes:
            given = [
                x if axis is None else xt.stack([x, x * 2, x + 1])
                for x, axis in zip(args, in_axes, strict=True)
            ]
            check_vmap(both, *given, in_axes=in_axes)
    check_all(vmap(call.function), [xt.stack([x, x * 2]) for x in args], batches=False)
    assert_close(jacfwd(call.function)(*args), jacrev(call.function)(*args))
    assert vmap(both)(*[x[None][:0] for x in args])[0].shape == (0, *call.function(*args).shape)


def cnn(nn):
    return nn.Sequential(
        *(nn.Conv2d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(4, 6, 3, stride=2, groups=2), nn.GELU(), nn.Flatten(), nn.Linear(24, 5)),
    )


def twins(network, torch):
    theirs, ours = network(torch.nn).double(), network(nn).to(dtype="float64")
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, x in ours.items():
        np.testing.assert_allclose(read(x.detach()), theirs[name].detach(), atol=1e-12, strict=True)


def test_per_sample_gradients_of_a_cnn(torch):
    def per_sample(model, func, call, loss, array):
        def of_one(parameters, x, label):
            return loss(call(model, parameters, (x[None],)), label[None])

        batch = array(normal(7, 2, 10, 10)), array(np.arange(7) % 5)
        return func.vmap(func.grad(of_one), (None, 0, 0))(dict(model.named_parameters()), *batch)

    ours, theirs = twins(cnn, torch)
    assert_same(
        per_sample(ours, xt.autograd, functional_call, nn.functional.cross_entropy, make),
        per_sample(
            theirs,
            torch.func,
            torch.func.functional_call,
            torch.nn.functional.cross_entropy,
            torch.tensor,
        ),
    )


@pytest.mark.parametrize("by_backward", [False, True])
@pytest.mark.parametrize("shape", [(2, 10, 10), (3,)], ids=["CNN", "MLP"])
def test_a_step_of_maml(shape, by_backward, torch):
    def meta_gradient(model, func, call, array):
        def loss(parameters, x, y):
            return ((call(model, parameters, (x,)) - y) ** 2).mean()

        def after_adapting(parameters, x, y):
            slopes = func.grad(loss)(parameters, x[:3], y[:3])
            return loss({k: p - 0.1 * slopes[k] for k, p in parameters.items()}, x[3:], y[3:])

        def over_tasks(parameters):
            tasks = array(normal(4, 5, *shape)), array(normal(4, 5, 5))
            return func.vmap(partial(after_adapting, parameters))(*tasks).mean()

        parameters = dict(model.named_parameters())
        if not by_backward:
            return func.grad(over_tasks)(parameters)
        over_tasks(parameters).backward()
        return {name: p.grad for name, p in parameters.items()}

    def mlp(nn):
        # No LayerNorm: through that, `torch.func.vmap` differs from PyTorch's own loop.
        return nn.Sequential(nn.Linear(3, 8), nn.SiLU(), nn.Linear(8, 5))

    ours, theirs = twins(cnn if len(shape) > 1 else mlp, torch)
    assert_same(
        meta_gradient(ours, xt.autograd, functional_call, make),
        meta_gradient(theirs, torch.func, torch.func.functional_call, torch.tensor),
    )


def test_an_ensemble_with_its_own_running_statistics():
    def network():
        return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)).to(dtype="float64")

    models, x = [network() for _ in range(3)], make(normal(6, 3))
    state = {k: xt.stack([m.state_dict()[k] for m in models]) for k in models[0].state_dict()}
    found = vmap(lambda own: functional_call(models[0], own, x))(state)
    assert_close(found, xt.stack([model(x) for model in models]))
    assert_close(state["1.running_var"], xt.stack([model[1].running_var for model in models]))
    with pytest.raises(BatchedError, match="from outside"):
        vmap(models[0])(xt.stack([x, x]))


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False)
        self.second.weight = self.first.weight
        self.register_buffer("shift", xt.zeros(1, dtype="float32"))

    def forward(self, x, penalty=0):
        return self.second(self.first(x)) + self.shift + penalty * sum(self.parameters())[0]


def test_substitutes_stand_in_everywhere_and_only_for_the_call():
    model, x = Tied(), xt.ones(1, dtype="float32")
    before = dict(vars(model.first))
    given = [{"second.weight": [[3.0]]}, {"shift": np.ones(1)}]
    assert functional_call(model, given, x, {"penalty": 10}, strict=True).tolist() == [40]
    with pytest.raises(ValueError, match="linear"):
        functional_call(model, given, xt.ones(2, dtype="float32"))
    assert vars(model.first).keys() == before.keys() and model.second.weight is before["weight"]


@pytest.mark.parametrize(
    ("parameters", "error", "cause"),
    [
        ({"third.weight": [[1.0]]}, ValueError, "no parameters or buffers"),
        ({"shift": [1.0, 2.0]}, ValueError, "must have shape"),
        ({"first.weight": [[1.0]], "second.weight": [[2.0]]}, ValueError, "tied"),
        ({"shift": [1.0]}, ValueError, "missing keys"),
        ([{"shift": [1.0]}] * 2, ValueError, "more than one"),
        ([xt.ones(1)], TypeError, "named_parameters"),
    ],
)
def test_mistakes(parameters, error, cause):
    with pytest.raises(error, match=cause):
        functional_call(Tied(), parameters, xt.ones(1), strict=True)
