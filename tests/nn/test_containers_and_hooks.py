"""Containers, paths and hooks. Most tests run one program on xtensor and on PyTorch."""

import copy
import pickle
from collections import OrderedDict

import numpy as np
import pytest
from arrays import make
from torch_twins import assert_close, compare, normal, torch

import xtensor as xt
from xtensor import nn
from xtensor.autograd import grad

CLONES = [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]


def as_in_torch(program):
    """A test that a generator yields the same for each library's `nn` and maker of arrays."""

    def test():
        assert list(program(nn, xt.asarray)) == list(program(torch.nn, torch.tensor))

    return test


def layout(module):
    return [(key, tuple(x.shape)) for key, x in module.state_dict().items()]


def network(nn, array):
    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.heads = nn.ModuleDict({"b": nn.Linear(3, 2), "a": nn.Sequential(nn.Linear(3, 2))})
            self.scales = nn.ParameterList([nn.Parameter(array([1.0, 2.0])), array([3.0])])
            self.shifts = nn.ParameterDict({"b": array([4.0]), "a": nn.Parameter(array([5.0]))})
            self.norm = nn.BatchNorm1d(2)

        def forward(self, x):
            y = sum(head(x) * self.shifts[key] for key, head in self.heads.items())
            return y * self.scales[0] + sum(self.scales[1:])

    return Network().to(dtype=array(np.zeros(1)).dtype)


def test_a_model_of_containers():
    own, other = network(nn, xt.asarray), network(torch.nn, torch.tensor)
    own.load_state_dict(other.state_dict())
    x = normal(4, 3)
    compare(own, other, x)
    for clone in CLONES:
        own.heads, own.scales, own.shifts = clone((own.heads, own.scales, own.shifts))
        assert_close(own(make(x)), other(torch.tensor(x)))
    weights = {key: p.detach() for key, p in own.named_parameters()}
    slopes = grad(lambda w: nn.functional_call(own, w, make(x)).sum())(weights)
    other.zero_grad()
    other(torch.tensor(x)).sum().backward()
    for key, p in other.named_parameters():
        assert_close(slopes[key], torch.zeros_like(p) if p.grad is None else p.grad)


@as_in_torch
def test_sequential_and_module_list(nn, array):
    for make_row in (lambda *layers: nn.ModuleList(layers)), nn.Sequential:
        row = make_row(*[nn.Linear(1, n) for n in (1, 2, 3)])
        yield layout(row + row[:1]), type(row + row).__name__
        row += make_row(nn.Linear(1, 4), nn.Linear(1, 5))
        yield layout(row.pop(1)), layout(row), len(row.pop(slice(2, 3))), layout(row)
        yield [layer.out_features for layer in reversed(row)], row[0] in row
    yield layout(row * 2), layout(2 * row), (row * 2)[3] is row[0]
    row *= 3
    yield layout(row)


@as_in_torch
def test_module_dict(nn, array):
    table = nn.ModuleDict([("z", nn.Linear(1, 1))])
    table.update({"y": nn.Linear(1, 2), "x": nn.Linear(1, 3)})
    table.update(nn.ModuleDict({"w": nn.ReLU()}))
    table["y"] = nn.Linear(1, 4)
    yield list(table), list(table.keys()), len(table), "x" in table, "training" in table
    yield layout(table), table.y is table["y"], [layout(x) for x in table.values()]
    del table["z"]
    yield layout(table.pop("x")), [key for key, _ in table.eval().items()]
    with pytest.raises(KeyError):
        table["training"]
    table.clear()
    yield len(table), layout(table)


@as_in_torch
def test_parameter_list(nn, array):
    row = nn.ParameterList([array([1.0]), None])
    row.append(nn.Parameter(array([2.0, 3.0])))
    row += [array([4.0])]
    yield layout(row), len(row), row[1], row[-2].tolist(), layout(row[2:]), row[:1][0] is row[0]
    row[1] = array([5.0])
    yield [(type(x).__name__, x.requires_grad, x.tolist()) for x in row]
    with pytest.raises(IndexError):
        row[4]


@as_in_torch
def test_parameter_dict(nn, array):
    table = nn.ParameterDict({"b": array([1.0]), "a": array([2.0])})
    table.update(OrderedDict(z=array([3.0]), y=None))
    table["b"] = array([4.0, 5.0])
    yield list(table), list(reversed(table)), layout(table), table["y"], table.get("q", 7)
    yield table.setdefault("c", array([6.0])).tolist(), table.setdefault("c").tolist()
    yield table.copy()["a"] is table.a, list(table | nn.ParameterDict({"d": array([7.0])}))
    table |= nn.ParameterDict({"e": array([8.0])})
    del table["a"]
    yield table.popitem()[0], table.pop("z").tolist(), layout(table), "a" in table
    table["a"] = array([9.0])
    yield list(table), len(list(table.parameters()))


def test_printing():
    assert repr(nn.ParameterList([[1.0], np.ones(2)])) == (
        "ParameterList(\n  (0): [1.0]\n  (1): float64 of shape (2,)\n)"
    )


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ("model.heads.update({'c': nn.ReLU(), 'd': 3})", TypeError, "ModuleDict holds Modules"),
        ("model.heads.update({'c': nn.ReLU(), 'd.e': nn.ReLU()})", ValueError, "without dots"),
        ("model.heads['keys'] = nn.ReLU()", ValueError, "already has an attribute 'keys'"),
        ("model.heads[0] = nn.ReLU()", ValueError, "must be a string"),
        ("model.shifts.update({'c': x, 'd': nn.ReLU()})", TypeError, "holds Parameters"),
        ("model.scales.extend([x, nn.ReLU()])", TypeError, "holds Parameters"),
        ("model.scales.extend(x)", TypeError, "not one array"),
        ("model.heads.a * 0", ValueError, "Sequential: a factor must be at least 1"),
        ("model.get_submodule('heads.c')", AttributeError, "ModuleDict has no module 'c'"),
        ("model.get_submodule('norm.weight')", AttributeError, "has no module 'weight'"),
        ("model.get_parameter('norm.running_mean')", AttributeError, "has no parameter"),
        ("model.get_buffer('norm.weight')", AttributeError, "has no buffer"),
        ("model.set_submodule('norm.weight', nn.ReLU())", AttributeError, "has no module"),
        ("model.set_submodule('new', nn.ReLU(), strict=True)", AttributeError, "has no module"),
        ("model.set_submodule('', nn.ReLU())", ValueError, "must be a string"),
        ("model.set_submodule('norm', None)", TypeError, "needs a Module"),
        ("model.register_forward_hook(3)", TypeError, "hook must be callable"),
    ],
)
def test_a_refused_change_changes_nothing(change, error, message):
    model = network(nn, xt.asarray)
    before = repr(model)
    with pytest.raises(error, match=message):
        exec(change, {"model": model, "nn": nn, "x": xt.ones(2)})
    assert repr(model) == before


@as_in_torch
def test_paths(nn, array):
    model = network(nn, array)
    yield [model.get_submodule(path) is x for path, x in model.named_modules()]
    yield [model.get_parameter(path) is x for path, x in model.named_parameters()]
    yield [model.get_buffer(path) is x for path, x in model.named_buffers()]
    model.set_submodule("heads.a.0", nn.Linear(5, 6), strict=True)
    model.set_submodule("heads.c", nn.Linear(7, 8))
    yield layout(model)


def affine(nn):
    class Affine(nn.Module):
        def forward(self, x, shift=0):
            return 10 * x + shift

    return Affine()


@as_in_torch
def test_hooks_change_inputs_and_outputs_in_order(nn, array):
    module, seen = affine(nn), []
    handles = [
        module.register_forward_pre_hook(lambda m, args: args[0] + 1),
        module.register_forward_pre_hook(lambda m, args: (args[0] * 2,), prepend=True),
        module.register_forward_pre_hook(lambda m, a, k: (a, {"shift": 3}), with_kwargs=True),
        module.register_forward_pre_hook(lambda m, args: seen.append((m is module, args))),
        module.register_forward_hook(lambda m, args, y: y - args[0]),
        module.register_forward_hook(lambda m, args, y: y * 7, prepend=True),
        module.register_forward_hook(lambda m, *rest: seen.append(rest), with_kwargs=True),
    ]
    for handle in handles:
        yield module(1, shift=5), module.forward(1), list(seen)
        handle.remove()
        handle.remove()
    with module.register_forward_hook(lambda *_: 0):
        yield module(1)
    yield module(1), affine(nn)(1)


@as_in_torch
def test_hooks_that_change_the_hooks(nn, array):
    module = affine(nn)

    def once(module, args):
        handle.remove()
        module.register_forward_hook(lambda m, args, y: -y)

    handle = module.register_forward_pre_hook(once)
    module.register_forward_pre_hook(lambda m, args: args[0] + 1)
    yield module(1), module(1)


@as_in_torch
def test_hooks_after_an_error(nn, array):
    module, seen = affine(nn), []
    module.register_forward_hook(lambda m, args, y: seen.append(("a", y)), always_call=True)
    module.register_forward_hook(lambda m, args, y: 1 / y)
    module.register_forward_hook(lambda m, args, y: seen.append(("b", y)))
    module.register_forward_hook(lambda m, args, y: seen.append(("c", y)), always_call=True)
    for x, error in (None, TypeError), (0, ZeroDivisionError):
        with pytest.raises(error):
            module(x)
        yield list(seen)
    module.register_forward_hook(lambda *_: [][0], always_call=True)
    with pytest.warns(UserWarning, match="always_call"), pytest.raises(TypeError):
        module(None)
    module.register_forward_pre_hook(lambda m, args, kwargs: args, with_kwargs=True)
    with pytest.warns(UserWarning), pytest.raises(RuntimeError, match="must return None or"):
        module(1)
    yield seen


def doubled(module, args, output):
    return 2 * output


@pytest.mark.parametrize("clone", CLONES)
def test_a_copy_has_hooks_and_handles_of_its_own(clone):
    module = nn.Identity()
    module.handles = [module.register_forward_hook(doubled) for _ in range(2)]
    twin = clone(module)
    twin.handles[0].remove()
    assert (module(1), twin(1)) == (4, 2)
    assert b"xtensor.nn._" not in pickle.dumps(module)


def test_a_hook_that_is_a_module_is_no_member():
    module = nn.Identity()
    module.register_forward_hook(nn.Linear(1, 1))
    assert not module.state_dict()


def test_gradients_pass_through_hooks():
    own, other = nn.PReLU(dtype="float64"), torch.nn.PReLU(dtype=torch.float64)
    for module in own, other:
        module.register_forward_pre_hook(lambda m, args: args[0] ** 3)
        module.register_forward_hook(lambda m, args, y: y * args[0] * m.weight)
    compare(own, other, normal(5))
