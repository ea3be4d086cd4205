"""Int8 weights: their rounding, their use, and what becomes of the model around them."""

import copy
import math
import pickle

import numpy as np
import pytest
from arrays import FLOATS, LAYOUTS, make, normal, read
from transform_checks import check_forward, check_vmap

import xtensor as xt
from xtensor import nn
from xtensor.autograd import checkpoint, grad
from xtensor.nn import functional as F

TOKENS = [[3, 0, 49], [7, 7, 1]]


class Tied(nn.Module):
    def __init__(self, dtype=None):
        self.table = nn.Embedding(50, 24, padding_idx=0, dtype=dtype)
        self.body = nn.Sequential(nn.Linear(24, 24, dtype=dtype), nn.LayerNorm(24, dtype=dtype))
        self.head = nn.Linear(24, 50, bias=False, dtype=dtype)
        self.head.weight = self.table.weight

    def forward(self, tokens):
        return self.head(self.body(self.table(tokens)))


def values(x):
    return read(x.detach()).astype(np.float64)


def stood_for(weight):
    return values(weight.values) * values(weight.scale)[:, None]


def quantized_paths(model):
    layers = model.named_modules()
    return [k for k, m in layers if isinstance(getattr(m, "weight", None), nn.QuantizedWeight)]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (700, 33), (0, 4), (4, 0)], ids=str)
def test_each_row_is_rounded_to_its_own_scale(dtype, shape):
    matrix = (normal(*shape) * np.logspace(-3, 3, shape[0])[:, None]).astype(dtype)
    matrix[1::4] = 0
    weight, exact = nn.QuantizedWeight(make(matrix, "transposed")), matrix.astype(np.float64)
    assert (weight.shape, weight.dtype, weight.values.dtype) == (shape, dtype, xt.int8)
    scale, least = values(weight.scale), abs(exact).max(1, initial=0) / 127
    assert np.all((scale >= 0.9999 * least) & (scale <= 1.125 * least))
    assert np.all(abs(stood_for(weight) - exact) <= 0.5001 * scale[:, None])
    eps = xt.finfo(dtype).eps
    np.testing.assert_allclose(values(weight.dequantize()), stood_for(weight), eps, 1e-7)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_weights_at_the_ends_of_their_range(dtype):
    info = xt.finfo(dtype)
    row = np.linspace(-1, 0.9, 20)
    for size in float(info.max), 1024 * float(info.smallest_normal):
        matrix = (np.stack([row, row[::-1], 0 * row]) * size).astype(dtype)
        found = values(nn.QuantizedWeight(make(matrix)).dequantize())
        np.testing.assert_allclose(found / size, matrix.astype(float) / size, atol=0.01)


def test_columns_in_which_rows_hardly_differ_are_rounded_best():
    matrix = normal(500, 64).astype(np.float32)
    matrix[:, :2] = [1, -0.6] + matrix[:, :2] / 1000
    errors = (stood_for(nn.QuantizedWeight(make(matrix))) - matrix).std(0)
    assert errors[:2].max() < errors[2:].min() / 3


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("batch", [(), (1,), (2, 3), (40,), (0,)], ids=str)
def test_a_bare_linear_layer(dtype, batch):
    layer = nn.Linear(70, 45, dtype=dtype)
    assert nn.quantize(layer) is layer and [k for k, _ in layer.named_parameters()] == ["bias"]
    x = normal(*batch, 70).astype(dtype)
    expected = x.astype(np.float64) @ stood_for(layer.weight).T + values(layer.bias)
    bound = (1 if dtype.itemsize == 2 else 16) * xt.finfo(dtype).eps
    for layout in LAYOUTS[::2]:
        y = layer(make(x, layout))
        assert y.dtype == dtype
        np.testing.assert_allclose(values(y), expected, bound, bound)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_float16_input_does_not_overflow_on_the_way(dtype):
    weight = nn.QuantizedWeight(xt.full((20, 64), 2**-6, dtype=dtype))
    with nn.autocast(xt.float16):
        y = F.linear(xt.full(64, 1000, dtype=xt.float16), weight)
    assert (y.dtype, y.tolist()) == (xt.float16, [1000] * 20)


def test_a_model_keeps_its_results_and_its_ties():
    model = Tied()
    expected = values(model(TOKENS))
    weight = nn.quantize(model).table.weight
    assert quantized_paths(model) == ["table", "body.0", "head"] and model.head.weight is weight
    assert np.linalg.norm(values(model(TOKENS)) - expected) < 0.03 * np.linalg.norm(expected)
    np.testing.assert_array_equal(read(model.table(TOKENS)), read(weight.dequantize())[TOKENS, :])
    assert not read(model.table(0)).any()
    assert nn.quantize(model).table.weight is weight
    with pytest.raises(IndexError):
        read(model.table([50]))


def test_an_adapter_trains_beside_frozen_weights():
    frozen, adapter = nn.quantize(nn.Linear(40, 30)), nn.Linear(5, 40, bias=False)
    x, g = normal(6, 5).astype(np.float32), normal(6, 30, seed=1).astype(np.float32)
    frozen(adapter(x)).backward(make(g))
    expected = (g @ stood_for(frozen.weight)).T @ x
    np.testing.assert_allclose(read(adapter.weight.grad), expected, atol=1e-5)
    np.testing.assert_allclose(read(frozen.bias.grad), g.sum(0), atol=1e-5)


def test_transforms():
    layer, x = nn.quantize(nn.Linear(4, 3, dtype=xt.float64)), make(normal(2, 4))
    layer.requires_grad_(False)

    def function(x, scale, bias):
        return nn.functional_call(layer, {"weight.scale": scale, "bias": bias}, x)

    args = x, layer.weight.scale, layer.bias.detach()
    check_forward(function, *args)
    check_vmap(layer, x)
    check_vmap(function, *[xt.stack([a, 2 * a]) for a in args])
    slopes = grad(lambda x: xt.sum(checkpoint(layer)(x)))(x)
    np.testing.assert_allclose(read(slopes)[0], stood_for(layer.weight).sum(0))


def test_a_row_that_is_left_out_gives_no_nan():
    layer = nn.quantize(nn.Linear(2, 3))
    x = xt.asarray([[1, 4], [-1, -1]], dtype=xt.float32)
    slopes = grad(lambda x: xt.sum(xt.where(x[:, :1] > 0, layer(xt.sqrt(x)), 0)))(x)
    assert slopes[1].tolist() == [0, 0]


def test_saving_copying_and_moving(tmp_path):
    model = nn.quantize(Tied())
    expected = read(model(TOKENS).detach())
    nn.save(model.state_dict(), tmp_path / "model.safetensors")
    blank = Tied()
    for x in blank.state_dict().values():
        x[...] = 0
    nn.quantize(blank).load_state_dict(nn.load(tmp_path / "model.safetensors"))
    moved = copy.deepcopy(model).to("cpu").to(model.head.weight.device)
    for twin in blank, moved, pickle.loads(pickle.dumps(model)):
        assert twin.head.weight is twin.table.weight
        np.testing.assert_array_equal(read(twin(TOKENS).detach()), expected)

    weight = moved.to(dtype=xt.bfloat16).head.weight
    assert moved(TOKENS).dtype == weight.dtype == xt.bfloat16
    np.testing.assert_array_equal(stood_for(weight), stood_for(model.head.weight))


def test_float_and_int8_checkpoints_do_not_mix():
    plain, quantized = nn.Linear(3, 2), nn.quantize(nn.Linear(3, 2))
    with pytest.raises(ValueError, match=r"missing keys \['weight'\].*'weight.values'"):
        plain.load_state_dict(quantized.state_dict())
    with pytest.raises(ValueError, match=r"'weight.values'.*unexpected keys \['weight'\]"):
        quantized.load_state_dict(plain.state_dict())


def test_layers_that_are_left_out():
    model = Tied()
    assert quantized_paths(nn.quantize(model, exclude=["head", model.body])) == []
    assert quantized_paths(nn.quantize(model, exclude="body")) == ["table", "head"]
    model = Tied()
    model.projection = model.table.weight
    assert quantized_paths(nn.quantize(model)) == ["body.0"]
    for wrong in "tail", ["body.7"], nn.ReLU(), [nn.Linear], 3:
        with pytest.raises(ValueError, match="quantize: exclude has"):
            nn.quantize(model, wrong)
    with pytest.raises(TypeError, match="quantize: needs a Module"):
        nn.quantize(model.state_dict())


def test_a_subclass_with_its_own_forward_stays():
    class Named(nn.Linear):
        pass

    class Binary(nn.Linear):
        def forward(self, x):
            return x @ xt.sign(self.weight).T

    model = nn.quantize(nn.Sequential(Named(2, 3), Binary(3, 4)))
    assert quantized_paths(model) == ["0"] and model([1, 2]).shape == (4,)


@pytest.mark.parametrize("poison", [math.nan, math.inf, -math.inf])
def test_a_weight_that_is_not_finite_changes_nothing(poison):
    model = Tied()
    model.state_dict()["body.0.weight"][5, 5] = poison
    with pytest.raises(ValueError, match=r"quantize: 'body.0.weight' holds NaN or infinity"):
        nn.quantize(model)
    assert quantized_paths(model) == []


def test_the_weight_is_never_taken_for_an_array():
    layer, x = nn.quantize(nn.Linear(2, 2)), xt.ones((2, 2), dtype=xt.float32)
    weight = layer.weight
    for use in (
        lambda: x @ weight,
        lambda: x @ weight.T,
        lambda: weight * 2,
        lambda: weight[0],
        lambda: xt.sum(weight),
        lambda: np.asarray(weight),
        lambda: F.layer_norm(x, (2, 2), weight),
        layer.reset_parameters,
    ):
        with pytest.raises((TypeError, AttributeError), match="QuantizedWeight"):
            use()
    with pytest.raises(TypeError, match="linear: input is float64, but the layer is float32"):
        layer(x.astype(xt.float64))
    with pytest.raises(ValueError, match="linear: needs an input"):
        layer(x[:, :1])


@pytest.mark.usefixtures("on_the_cpu")
def test_quantizing_needs_little_memory_and_frees_the_floats():
    model = nn.Sequential(*[nn.Linear(1024, 2048, bias=False) for _ in range(4)])
    size = sum(read(x.detach()[0]).nbytes * len(x) for x in model.parameters())
    xt.empty_cache()
    before = xt.memory_stats().allocated
    nn.quantize(model)
    assert xt.memory_stats().peak - before < 0.3 * size
    assert before - xt.memory_stats().allocated > 0.7 * size
