"""Mixed precision, beside PyTorch's on the CPU."""

import copy
import threading

import numpy as np
import pytest
from arrays import make, read
from torch_twins import classes, normal, torch, twins

import xtensor as xt
from xtensor import _native, nn
from xtensor.autograd import checkpoint, grad, jvp, no_grad, vmap
from xtensor.nn import functional as F


def single(*shape, seed=0):
    return normal(*shape, seed=seed).astype("float32")


def is_on_cpu():
    return xt.empty(0).device == "cpu"


def first(result):
    return result[0] if isinstance(result, tuple) else result


def assert_near(found, expected, tolerance=0.03):
    """Within a few roundings to bfloat16 of the largest element."""
    found = read(found.detach().astype(xt.float32))
    expected = expected.detach().float().numpy()
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())


# The class, its arguments, the shapes of its inputs, and the dtype of its result.
LAYERS = [
    ("Linear", (4, 3), [(5, 4)], "half"),
    ("Conv1d", (2, 3, 3), [(2, 2, 6)], "half"),
    ("Conv2d", (2, 3, 3), [(2, 2, 5, 5)], "half"),
    ("Conv3d", (1, 2, 2), [(2, 1, 3, 3, 3)], "half"),
    ("ConvTranspose1d", (2, 3, 3), [(2, 2, 4)], "half"),
    ("ConvTranspose2d", (2, 3, 3, 2), [(2, 2, 3, 3)], "half"),
    ("PReLU", (), [(5, 4)], "half"),
    ("RNN", (3, 2), [(2, 2, 3)], "float32"),
    ("LSTM", (3, 4, 2), [(3, 2, 3)], "float32"),
    ("GRU", (3, 4), [(3, 2, 3)], "float32"),
    ("LSTMCell", (3, 4), [(2, 3)], "float32"),
    ("GRUCell", (3, 4), [(2, 3)], "float32"),
    ("MultiheadAttention", (2, 2), [(3, 2, 2)] * 3, "half"),
    ("BatchNorm2d", (2,), [(3, 2, 3, 3)], "same"),
    ("InstanceNorm1d", (2, 1e-5, 0.1, True, True), [(3, 2, 5)], "same"),
    ("LayerNorm", (4,), [(5, 4)], "cautious"),
    ("RMSNorm", (4,), [(5, 4)], "cautious"),
    ("GroupNorm", (2, 4), [(3, 4, 3)], "cautious"),
    ("Softmax", (1,), [(5, 4)], "cautious"),
    ("LogSoftmax", (1,), [(5, 4)], "cautious"),
    ("MSELoss", (), [(5, 4)] * 2, "float32"),
    ("SmoothL1Loss", (), [(5, 4)] * 2, "float32"),
    ("BCEWithLogitsLoss", (), [(5, 4)] * 2, "float32"),
    ("CosineSimilarity", (), [(5, 4)] * 2, "float32"),
]


@pytest.mark.parametrize(("name", "args", "shapes", "kind"), LAYERS, ids=[x[0] for x in LAYERS])
@pytest.mark.parametrize("half", ["bfloat16", "float16"])
@pytest.mark.parametrize("comes_in_half", [False, True])
def test_layers_take_either_precision_and_keep_their_weights(
    name, args, shapes, kind, half, comes_in_half
):
    own, other = twins(name, args, dtype="float32")
    inputs = [make(single(*shape, seed=k)) for k, shape in enumerate(shapes)]
    inputs[0] = inputs[0].astype(half if comes_in_half else "float32")
    inputs[0].requires_grad = True
    theirs = [torch.tensor(read(x.detach().astype(xt.float32)), requires_grad=True) for x in inputs]
    with nn.autocast(half):
        found = first(own(*inputs))
    if kind == "cautious":
        kind = "same" if half == "bfloat16" and is_on_cpu() else "float32"
    assert found.dtype == {"half": half, "same": inputs[0].dtype}.get(kind, kind)
    expected, seed = first(other(*theirs)), single(*found.shape, seed=9)
    assert_near(found, expected)
    found.backward(make(seed).astype(found.dtype))
    expected.backward(torch.tensor(seed))
    for x, y in zip([inputs[0], *own.parameters()], [theirs[0], *other.parameters()], strict=True):
        assert x.grad.dtype == x.dtype
        assert_near(x.grad, y.grad, 0.05)
    for x, y in zip(own.buffers(), other.buffers(), strict=True):
        assert_near(x, y, 1e-5)


EXPRESSIONS = """x @ w; xp.matmul(x, w); xp.einsum("ij,jk->ik", x, w); h @ w; x + h; h * 2; h - w
    d @ d; i @ i; F.linear(h, w); F.linear(d, d); F.gelu(h); F.softmax(h, 1); h.sum(); h.mean()
    F.cross_entropy(h, labels); F.layer_norm(h, (4,), w[0], w[1]); F.l1_loss(h, x)
    F.scaled_dot_product_attention(x[None], h[None], w[None], w); xp.linalg.inv(x); xp.exp(h)"""


@pytest.mark.parametrize("code", EXPRESSIONS.replace("\n", ";").split(";"))
def test_dtypes_are_those_of_pytorch_on_the_cpu(code):
    values = {"x": single(4, 4), "w": single(4, 4, seed=1), "d": normal(4, 4)}
    values |= {"i": classes(4, 4, 4), "labels": classes(4, 4)}
    own = {key: xt.asarray(x, device="cpu") for key, x in values.items()}
    other = {key: torch.tensor(x) for key, x in values.items()}
    own["h"], other["h"] = own["x"].astype(xt.bfloat16) / 2, other["x"].bfloat16() / 2
    with nn.autocast("cpu"), torch.autocast("cpu"):
        found = eval(code, own | {"xp": xt, "F": F})
        expected = eval(code, other | {"xp": torch, "F": torch.nn.functional})
    assert f"torch.{found.dtype}" == str(expected.dtype)
    assert_near(found, expected)


def test_what_would_overflow_float16_runs_in_float32():
    h = xt.full(300, 300, dtype=xt.float16)
    with nn.autocast(xt.float16):
        assert (h**2)[0] == xt.sum(h) == h.sum() == xt.cumulative_sum(h)[-1] == 90000
        assert xt.exp(h / 20)[0].item() == pytest.approx(np.exp(15))
        assert xt.sum(h[:2], dtype=xt.float16).dtype == xt.float16


def test_products_within_xtensor_keep_their_precision():
    x = make(single(6, 6))

    def results():
        slope = grad(lambda a: xt.linalg.slogdet(a)[1] + xt.sum(xt.linalg.inv(a)))(x)
        return [read(y).tolist() for y in (xt.linalg.pinv(x), xt.cov(x), slope)]

    expected = results()
    with nn.autocast(xt.bfloat16):
        assert results() == expected


def test_blocks_nest_are_reusable_and_stay_in_their_thread():
    layer, x, seen = nn.Linear(4, 4), make(single(4, 4)), []

    def note():
        assert layer(x).dtype == (x @ x).dtype
        seen.append(layer(x).dtype.name)

    block = nn.autocast(dtype=xt.float16)
    for _ in range(2):
        with pytest.raises(KeyError), block:
            note()
            for inner in (
                nn.autocast(enabled=False),
                nn.autocast(xt.bfloat16),
                nn.autocast(xt.float32),
            ):
                with inner:
                    note()
            thread = threading.Thread(target=note)
            thread.start()
            thread.join()
            raise KeyError
        note()
    assert seen == ["float16", "float32", "bfloat16", "float32", "float32", "float32"] * 2
    block(note)()
    with nn.autocast("cuda" if is_on_cpu() else "cpu"):
        note()
    assert seen[-2:] == ["float16", "float32"]
    assert not _native.is_any_layer_on()


def test_a_cast_weight_is_never_stale():
    layer, x = nn.Linear(1, 1, bias=False), xt.ones((1, 1), dtype=xt.float32)
    nn.init.ones_(layer.weight)
    optimizer = nn.optim.SGD(layer.parameters(), lr=1)
    with nn.autocast():
        for expected in 1, 0, -1:
            with no_grad():
                assert layer(x).item() == layer(x).item() == expected
            optimizer.zero_grad()
            layer(x).sum().backward()
            optimizer.step()
        with no_grad():
            layer(x)
            layer.load_state_dict({"weight": 5 * x}, assign=True)
            assert layer(x).item() == 5


def test_transforms_see_the_casts():
    layer, x = nn.Linear(4, 4), make(single(3, 4))

    @nn.autocast()
    def f(a):
        return xt.sum(xt.tanh(layer(a)) @ layer.weight, dtype=xt.float32)

    slope = grad(f)(x).detach()
    assert slope.dtype == xt.float32
    assert read(grad(checkpoint(f))(x).detach()).tolist() == read(slope).tolist()
    np.testing.assert_allclose(read(vmap(grad(f))(x).detach()), read(slope), atol=0.01)
    assert jvp(f, (x,), (x,))[1].item() == pytest.approx(xt.sum(slope * x).item(), abs=0.05)


@pytest.mark.parametrize("half", ["bfloat16", "float16"])
def test_training_follows_that_in_float32(half):
    xt.random.seed(0)
    encoder = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
    start = nn.Sequential(nn.Embedding(5, 8), encoder, nn.Flatten(), nn.Linear(24, 5))
    tokens, losses = make(classes(5, 16, 3)), {}
    for enabled in False, True:
        model, scaler = copy.deepcopy(start), nn.GradScaler(init_scale=1024, enabled=enabled)
        optimizer = nn.optim.SGD(model.parameters(), lr=0.2)
        for _ in range(8):
            optimizer.zero_grad()
            with nn.autocast(half, enabled=enabled):
                loss = F.cross_entropy(model(tokens), tokens[:, 0])
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            losses.setdefault(enabled, []).append(loss.item())
    assert losses[True] != losses[False] and losses[True][-1] < losses[True][0] / 2
    np.testing.assert_allclose(losses[True], losses[False], atol=0.02)


@pytest.mark.parametrize(
    ("args", "error"),
    [(("tpu",), ValueError), ((xt.int8,), TypeError), ((xt.float16, xt.float16), TypeError)],
)
def test_bad_arguments(args, error):
    with pytest.raises(error, match="autocast"):
        nn.autocast(*args)


@pytest.mark.parametrize(("name", "args", "shapes", "kind"), LAYERS, ids=[x[0] for x in LAYERS])
def test_layers_with_half_weights_run_too(name, args, shapes, kind):
    layer = getattr(nn, name)(*args).to(dtype=xt.bfloat16)
    inputs = [make(single(*shape, seed=k)).astype(xt.bfloat16) for k, shape in enumerate(shapes)]
    expected = read(first(layer(*inputs)).detach().astype(xt.float32))
    for dtype in xt.bfloat16, xt.float32:
        with nn.autocast():
            found = first(layer(*[x.astype(dtype) for x in inputs])).detach()
        np.testing.assert_allclose(read(found.astype(xt.float32)), expected, atol=0.03)


def test_half_running_statistics_move():
    mean, variance = xt.zeros(3, dtype=xt.bfloat16), xt.ones(3, dtype=xt.bfloat16)
    with nn.autocast():
        F.batch_norm(xt.arange(12).reshape(4, 3).astype(xt.bfloat16), mean, variance, training=True)
    assert mean.tolist() == pytest.approx([0.45, 0.55, 0.65], abs=0.005)


def test_the_state_of_a_cell_keeps_small_steps():
    cell, x = nn.LSTMCell(1, 1), xt.zeros(1, dtype=xt.float32)
    cell.load_state_dict(
        {k: 0 * p for k, p in cell.state_dict().items()} | {"bias_ih": [-4, 12, 1, 0]}
    )
    with nn.autocast(), no_grad():
        _, c = cell(x, (x, x + 8))
    assert c.item() == pytest.approx(8.01365, abs=1e-4)


def test_a_block_for_one_device_leaves_the_other_alone():
    x = xt.ones((2, 2), dtype=xt.float32, device="cpu")
    with nn.autocast("cpu", xt.float16):
        for inner in nn.autocast("cuda", enabled=False), nn.autocast("cuda"), nn.autocast("cpu"):
            with copy.deepcopy(inner):
                assert (x @ x).dtype == np.matmul(x, x).dtype == np.dot(x, x).dtype == xt.float16


def test_a_decorated_generator_casts_only_while_it_runs():
    x = xt.ones((2, 2), dtype=xt.float32)

    @nn.autocast()
    def products():
        yield x @ x

    steps = products()
    assert (next(steps).dtype, (x @ x).dtype) == (xt.bfloat16, xt.float32)


def test_a_long_block_holds_one_copy_of_a_weight():
    layer, x = nn.Linear(256, 256, device="cpu"), xt.ones((1, 256), dtype=xt.float32, device="cpu")
    before = xt.memory_stats().allocated
    with nn.autocast():
        for _ in range(9):
            with no_grad():
                layer(x)
            vmap(xt.sum)(x)
        assert xt.memory_stats().allocated - before < layer.weight.nbytes
