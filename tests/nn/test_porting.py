"""PyTorch's spellings raise errors that give xtensor's, and those give PyTorch's results."""

import inspect
import pickle
import re
import traceback

import numpy as np
import pytest
from arrays import make, read
from torch_twins import assert_close, assert_same_state, chances, normal, torch

import xtensor as xt
from xtensor import nn
from xtensor._porting import spellings
from xtensor._porting.spellings import OF_ARRAYS, OF_SUBMODULES
from xtensor.nn import _hints, distributed

SPELLINGS = spellings.SPELLINGS | spellings.BY_POSITION

ARRAYS = {
    "x": chances(2, 4, 6),
    "y": chances(2, 4, 6, seed=1),
    "z": chances(2, 4, 6, seed=2),
    "p": chances(3, 5),
    "mask": normal(2, 4, 6) > 0,
    "index": normal(2, 4, 6).argsort(1),
    "rows": np.array([3, 0, 3]),
}
VALUES = {"d": 1, "e": -1, "n": 2, "k": 3, "value": -2.5, "low": 0.3, "high": 0.6, "mean": 5.0}
VALUES |= {"std": 0.5, "shape": (3, 2, 4, 6), "sizes": (2, 2), "counts": (2, 3), "device": "cpu"}
VALUES |= {"floats": [[0.1, 2.0]], "integers": [1, 2], "hook": None}
# The arrays of the lines that need other shapes.
OPERANDS = {
    "x.t()": {"x": normal(2, 3)},
    "x.squeeze_(d)": {"x": normal(2, 1, 3)},
    "x.mm(y)": {"x": normal(2, 3), "y": normal(3, 4)},
    **{f"x.{name}(y)": {"y": normal(2, 6, 3)} for name in ("matmul", "bmm")},
    **{f"x.{name}_as(y)": {"y": normal(8, 6)} for name in ("view", "reshape")},
    "x.expand_as(y)": {"x": normal(4, 1)},
    "x.type_as(y)": {"y": np.ones(1, "float32")},
    "x.multinomial(n)": {"x": chances(3, 5)},
    "torch.view_as_complex(x)": {"x": normal(3, 2).astype("float32")},
    "torch.view_as_real(x)": {"x": normal(3) + 1j * normal(3, seed=1)},
    **{f"x.index_add{end}(d, rows, y)": {"y": normal(2, 3, 6)} for end in ("", "_")},
    **{f"x.scatter_add{end}(d, index, y)": {"index": ARRAYS["index"] // 2} for end in ("", "_")},
    **{f"x.{name}(d, True)": {"x": normal(4, 2, 6) > 0} for name in ("all", "any")},
}
RANDOM = [line for line in SPELLINGS if "xtensor.random." in SPELLINGS[line] and "(" in line]
NAMES = [line for line in SPELLINGS if line.startswith("torch.") and "(" not in line]
SPECIAL = ["x.cuda()", "x.is_cuda", "x.data_ptr()", "torch.empty(2, 3)", "torch.device('cpu')"]
SPECIAL += ["x.new(2, 3)", "x.register_hook(hook)", "torch.set_grad_enabled(flag)"]
SETTINGS = ["torch.set_default_dtype(dtype)", "torch.set_default_device(device)"]
EXACT = [line for line in SPELLINGS if line not in {*RANDOM, *NAMES, *SPECIAL, *SETTINGS}]


def run(code, library, line, **changes):
    """The value of an expression, or if there is none `x` after the statements."""
    convert = make if library is xt else torch.tensor
    arrays = {key: convert(x) for key, x in (ARRAYS | OPERANDS.get(line, {}) | changes).items()}
    names = {**VALUES, **arrays, "dtype": library.float32, "torch": library, "xtensor": xt}
    try:
        result = eval(code, names)
    except SyntaxError:
        result = exec(code, names)
    return names["x"] if result is None else result


def plain(value):
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, xt.Array | torch.Tensor):
        dtype = str(value.dtype).removeprefix("torch.")
        return dtype, tuple(value.shape), value.requires_grad, np.array(value.tolist())
    return value


def assert_same(own, other):
    if isinstance(other, list | tuple):
        for pair in zip(own, other, strict=True):
            assert_same(*pair)
    elif isinstance(other, np.ndarray):
        np.testing.assert_allclose(own, other, rtol=1e-12, strict=True)
    else:
        assert own == other


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize("line", EXACT)
def test_the_advice_gives_the_result_of_torch(line):
    assert_same(plain(run(SPELLINGS[line], xt, line)), plain(run(line, torch, line)))


@pytest.mark.parametrize(
    ("line", "ours"),
    [
        ("x[0, :, rows]", "x[0][:, rows]"),
        ("x.gather(1, index[:1])", "xtensor.take_along_axis(x[:1], index[:1], axis=1)"),
    ],
)
def test_the_manuals_advice_on_selections(line, ours):
    assert_same(plain(run(ours, xt, line)), plain(run(line, torch, line)))


@pytest.mark.parametrize("line", RANDOM)
def test_the_advice_draws_as_torch_does(line):
    xt.random.seed(0)
    torch.manual_seed(0)
    own, other = plain(run(SPELLINGS[line], xt, line)), plain(run(line, torch, line))
    assert own[:3] == other[:3]
    large = {"x": np.zeros(4000), "p": np.tile([0.1, 0.6, 0.3], (4000, 1))}
    if "multinomial" in line:
        large["x"] = large["p"]

    def moments(code, library):
        code = re.sub(r"(?<!\.)shape", "(4000,)", code.replace("2, 3", "40, 100"))
        values = plain(run(code, library, line, **large))[3]
        return values.mean(), values.std()

    expected = moments(line, torch)
    assert moments(SPELLINGS[line], xt) == pytest.approx(expected, abs=0.1 * expected[1])


@pytest.mark.parametrize("line", [line for line in NAMES if SPELLINGS[line][0] != "#"])
def test_the_advice_names_what_exists(line):
    value = eval(SPELLINGS[line], {"xtensor": xt})
    assert callable(value) or inspect.ismodule(value) or f"torch.{value}" == str(eval(line))


def test_the_advice_on_devices_and_defaults():
    def result(line):
        return run(SPELLINGS[line], xt, line)

    on_gpu = xt.ones(1).device.type == "cuda"
    assert result("x.is_cuda") == on_gpu and result("x.data_ptr()") > 0
    assert result("torch.device('cpu')") == "cpu"
    assert plain(result("torch.empty(2, 3)"))[:2] == ("float32", (2, 3))
    assert plain(result("x.new(2, 3)"))[:2] == ("float64", (2, 3))
    if on_gpu:
        assert result("x.cuda()").device.type == "cuda"
    with xt.defaults():
        for line in SETTINGS:
            result(line)
        assert (xt.ones(1).dtype, xt.ones(1).device) == (xt.float32, "cpu")


@pytest.mark.parametrize("line", [line for line in SPELLINGS if "x.max(d)." not in line])
def test_each_spelling_of_torch_raises_its_advice(line):
    with pytest.raises((AttributeError, TypeError, ValueError)) as caught:
        run(line, xt, line)
    assert all(part.strip() in str(caught.value) for part in SPELLINGS[line].split("#"))


@pytest.mark.parametrize(
    "line", [line for line in SPELLINGS if "tensor(" in line and "is_" not in line]
)
def test_the_advice_for_tensor_copies_and_detaches(line):
    def made_from(source):
        return eval(SPELLINGS[line], {"xtensor": xt, "x": like or source, "floats": source})

    like = line.startswith("x.") and xt.ones(1, dtype="float32")
    for source in np.zeros(2, "float32"), xt.zeros(2, dtype="float32"):
        result = made_from(source)
        source += 1
        assert result.tolist() == [0, 0]
    assert not made_from(nn.Parameter([1.0]) * 2).requires_grad


@pytest.mark.parametrize("flag", [True, False])
def test_the_advice_on_recording(flag):
    p = nn.Parameter([1.0])
    mode = eval(SPELLINGS["torch.set_grad_enabled(flag)"], {"xtensor": xt, "flag": flag})
    with xt.autograd.no_grad() if flag else xt.autograd.enable_grad(), mode:
        assert (p * 2).requires_grad == flag


def test_the_advice_for_a_hook_keeps_what_the_hook_sees():
    x, other, seen = nn.Parameter([1.0]) * 2, torch.ones(1, requires_grad=True) * 2, []
    eval(SPELLINGS["x.register_hook(hook)"])
    other.register_hook(seen.append)
    (x * x).sum().backward()
    (other * other).sum().backward()
    assert x.grad.tolist() == seen[0].tolist()


@pytest.mark.parametrize("line", OF_SUBMODULES)
def test_each_line_of_a_submodule_raises_its_advice(line):
    code = line.replace("utils.checkpoint", "autograd").replace("torch.distributed", "distributed")
    with pytest.raises((AttributeError, TypeError)) as caught:
        eval(code, {"torch": xt, "distributed": distributed, "f": abs, "x": xt.ones(2), "y": 1})
    assert all(part.strip() in str(caught.value) for part in OF_SUBMODULES[line].split("#"))
    if "(" not in line:
        assert eval(line) and (
            OF_SUBMODULES[line][0] == "#" or callable(eval(OF_SUBMODULES[line], {"xtensor": xt}))
        )


@pytest.mark.parametrize(
    "line", [line for line in OF_SUBMODULES if re.search("norm|Variable", line)]
)
def test_the_advice_for_a_submodule_gives_the_result_of_torch(line):
    assert_same(plain(run(OF_SUBMODULES[line], xt, line)), plain(run(line, torch, line)))


@pytest.mark.parametrize("tracked", [True, False])
@pytest.mark.parametrize("line", [line for line in OF_SUBMODULES if re.search(r"\(f\b", line)])
def test_a_gradient_penalty_is_that_of_torch(line, tracked):
    import torch.utils.checkpoint

    def critic(nn):
        return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1, bias=False))

    own, other = critic(nn).to(dtype="float64"), critic(torch.nn).double()
    own.load_state_dict(other.state_dict())
    x, y = make(normal(5, 3)), normal(5, 1)
    x.requires_grad = tracked
    ours = eval(OF_SUBMODULES[line], {"xtensor": xt, "f": own, "x": x, "y": make(y)})
    assert x.grad is None and all(p.grad is None for p in own.parameters())
    x = torch.tensor(normal(5, 3), requires_grad=True)
    theirs = eval(line, {"torch": torch, "f": other, "x": x, "y": torch.tensor(y)})
    assert_same(plain(ours), plain(theirs))
    for slopes in ours, theirs:
        slopes = slopes[0] if isinstance(slopes, tuple) else slopes
        (((slopes**2).sum(1) ** 0.5 - 1) ** 2).mean().backward()
    for p, q in zip(own.parameters(), other.parameters(), strict=True):
        assert_close(p.grad, q.grad)


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("xt.max(x, x)", r"arguments; for PyTorch's torch.max\(x, y\) write xtensor.maximum"),
        ("xt.min(x, 1)", "write axis=1; .*argmin"),
        ("xt.sum(x, 1, True)", "keepdims=True"),
        ("xt.triu(x, diagonal=1)", "write k=1"),
        ("xt.empty(size=(2, 3))", r"write shape=\(2, 3\)"),
        ("xt.linspace(0, 1, steps=5)", "write num=5"),
        ("xt.autograd.grad(x, x)", "gradient penalty"),
        ("xt.autograd.grad(outputs=x, inputs=x)", "gradient penalty"),
        ("xt.autograd.grad(x, x, allow_unused=True)", "gradient penalty"),
        ("xt.autograd.checkpoint(abs, x)", r"checkpoint\(f\)\(x\)"),
        ("nn.load('model.pt', map_location='cpu')", "write device="),
        ("nn.load('model.pt', weights_only=True)", "leave it out"),
        ("nn.optim.AdamW([x], fused=True)", "'fused'; leave it out"),
        ("nn.optim.SGD([x], foreach=False)", "'foreach'; leave it out"),
        ("distributed.DistributedDataParallel(nn.ReLU(), device_ids=[0])", r"model.to\(device\)"),
    ],
)
def test_calls_in_the_manner_of_torch(code, hint):
    with pytest.raises(TypeError, match=hint):
        eval(code, globals(), {"x": xt.ones((2, 2))})


@pytest.mark.parametrize("module", [xt.autograd, xt.cuda, xt.linalg, xt.random, distributed])
def test_other_absent_names_get_no_advice(module):
    with pytest.raises(AttributeError, match=f"^module '{module.__name__}' has no attribute 'ra'$"):
        _ = module.ra


def test_draws_are_explained_in_random_too():
    with pytest.raises(AttributeError, match=r"write xtensor\.random\.standard_normal"):
        xt.random.randn(2, 3)


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("x.size(0)", r"x.shape\[0\]"),
        ("x.size(dim=0)", r"x.shape\[0\]"),
        ("x.view(2, 24)", "x.reshape"),
        ("x.view(-1)", "x.reshape"),
        ("x.view(2, 4, 6)", "x.reshape"),
        ("x.view(x.shape)", "x.reshape"),
        ("x.transpose(0, 1)", "x.swapaxes"),
        ("x.transpose(dim0=0, dim1=1)", "x.swapaxes"),
        ("x.repeat(2, 3)", "xtensor.tile"),
        ("x.flatten(1)", "x.reshape"),
        ("x.flatten(start_dim=1)", "x.reshape"),
        ("x.max(1).indices", "x.argmax"),
        ("x.sum(dim=(0, 1), keepdim=True)", r"write axis=\(0, 1\), keepdims=True$"),
        ("x.mean(1, keepdim=True)", "write keepdims=True$"),
        ("x.var(1, unbiased=False)", "write ddof=0"),
        ("x.unsqueeze(0)", "xtensor.expand_dims"),
    ],
)
def test_errors_have_the_type_of_numpys(code, hint):
    call = eval(f"lambda x: {code}")
    with pytest.raises((AttributeError, TypeError, ValueError)) as expected:
        call(ARRAYS["x"])
    for x in make(ARRAYS["x"]), nn.Parameter(ARRAYS["x"]), nn.Parameter(ARRAYS["x"]) * 2:
        for _ in range(20):  # Python specialises code that has run a few times
            with pytest.raises(expected.type, match=hint) as caught:
                call(x)
            assert caught.type is expected.type


def with_an_axis(owner):
    for name in getattr(owner, "__all__", None) or dir(owner):
        value = getattr(owner, name) if name[0] != "_" else None
        if inspect.isfunction(value) and "axis" in inspect.signature(value).parameters:
            yield value


@pytest.mark.parametrize("owner", [xt, xt.Array, xt.linalg, xt.special, xt.fft], ids=str)
def test_dim_is_explained_wherever_there_is_an_axis(owner):
    functions = list(with_an_axis(owner))
    assert functions
    for function in functions:
        with pytest.raises(TypeError, match="'dim'; write axis=-1"):
            function(xt.ones((2, 2)), dim=-1)
        assert pickle.loads(pickle.dumps(function)) is function


def test_other_hints():
    with pytest.raises(TypeError, match=r"set x\.requires_grad = True"):
        xt.zeros(3, requires_grad=True)
    with pytest.raises(AttributeError, match=r"x\.data write x\.detach\(\)"):
        _ = nn.Parameter([1.0]).data
    with pytest.raises(AttributeError, match=r"write xtensor\.random\.seed"):
        xt.manual_seed(0)


def test_other_errors_stay_as_they_are():
    x = xt.ones((2, 3))
    for call in "sum(axis=5)", "max(5)", "transpose(0, 0, 1)", "sum(nonsense=1)":
        with pytest.raises((TypeError, ValueError)) as caught:
            eval(f"x.{call}", {"x": x})
        assert "write" not in str(caught.value)


def test_nothing_becomes_present():
    x, names = xt.ones(2), {re.match(r"x\.(?:max\(d\)\.)?(\w+)", line)[1] for line in OF_ARRAYS}
    for holder in x, xt.Array, nn.Parameter(x), np.ones(2):
        assert not any(hasattr(holder, name) for name in names)
        assert names.isdisjoint(dir(holder))
    with pytest.raises(AttributeError) as caught:
        x.unsqueeze(0)
    assert "Did you mean" not in "".join(traceback.format_exception(caught.value))


def test_size_is_a_plain_attribute():
    x = xt.ones((2, 3))
    assert {(type(x.size), x.size) for _ in range(100)} == {(int, 6)}
    assert x.is_contiguous is True and xt.Array.size.__doc__ == "The number of elements."
    with pytest.raises(AttributeError, match="not writable"):
        x.size = 3


@pytest.mark.parametrize("line", _hints._OF_MODULES)
def test_methods_of_modules(line):
    own, other = nn.Linear(2, 2), torch.nn.Linear(2, 2)
    own.load_state_dict(other.state_dict())
    ours = _hints._OF_MODULES[line]
    names = {"model": own, "xtensor": xt, "dtype": xt.float64, "layer": nn.ReLU(), "hook": None}
    with pytest.raises(AttributeError, match=re.escape(ours.partition("  #")[0])):
        eval(line, names)
    if "cuda" in line and not xt.cuda.is_available():
        with pytest.raises(RuntimeError, match="CUDA is not available"):
            eval(ours, names)
        return
    eval(ours, names)
    if "hook" in line:
        (3 * (y := own([1, 2]))).sum().backward()
        assert read(y.grad).tolist() == [3, 3]
    elif "_modules" in line:
        own.head, other.head = nn.ReLU(), torch.nn.ReLU()
        assert eval(ours, names) == dict.fromkeys(other._modules, own.head)
    elif "cuda" not in line:
        eval(line, {"model": other, "dtype": torch.float64, "layer": torch.nn.ReLU()})
        assert f"torch.{own.weight.dtype}" == str(other.weight.dtype)
        assert [*dict(own.named_modules())] == [*dict(other.named_modules())]
        assert_same_state(own.to(dtype="float64"), other.double(), 0)


def test_a_module_may_still_have_these_names():
    class Casts:
        def half(self):
            return "its own"

    class Model(nn.Module, Casts):
        def __init__(self):
            self.cuda = False
            self.add_module("float", nn.ReLU())

    model = Model()
    assert (model.half(), model.cuda, type(model.float)) == ("its own", False, nn.ReLU)
    assert not hasattr(model, "cpu") and "cpu" not in dir(model)


@pytest.mark.parametrize("line", _hints._OF_NN)
def test_names_of_nn(line):
    ours = _hints._OF_NN[line].partition("  #")[0]
    with pytest.raises(AttributeError, match=f"write {ours}"):
        eval(line)
    assert callable(eval(ours))
