"""`MultiheadAttention` beside PyTorch's, and where that gives NaN."""

import math

import numpy as np
import pytest
from arrays import make, read
from torch_twins import assert_close, compare, for_torch, grid, normal, torch, twins

import xtensor as xt
from xtensor import nn

pytestmark = pytest.mark.filterwarnings("ignore:Support for mismatched")

N, L, S, E, HEADS = 3, 5, 6, 8, 2
PADDING = np.arange(S) >= np.array([[6], [4], [2]])


def pair(**options):
    return twins("MultiheadAttention", (E, HEADS), options)


def inputs(layer, batch=(N,), queries=L, keys=S):
    sizes = (queries, E), (keys, layer.kdim), (keys, layer.vdim)
    return [
        normal(*((*batch, n) if layer.batch_first else (n, *batch)), width, seed=seed) / 3
        for seed, (n, width) in enumerate(sizes)
    ]


def hiding(kind, *shape):
    """A mask that leaves the first key visible."""
    hidden = (normal(*shape) > 0.3) & (np.arange(shape[-1]) > 0)
    return {None: None, bool: hidden, float: np.where(hidden, -math.inf, normal(*shape))}[kind]


def compare_calls(own, other, arrays, order=(0, 1, 2), other_options=None, **options):
    """The result and, if there are any, the weights, with the gradients of each."""

    def part(layer, index, options):
        return lambda *x: layer(*[x[i] for i in order], **options)[index]

    for index in range(1 + options.get("need_weights", True)):
        theirs = for_torch(other_options or options)
        compare(part(own, index, options), part(other, index, theirs), *arrays)
    for x, y in zip(own.parameters(), other.parameters(), strict=True):
        assert_close(x.grad, y.grad)


@pytest.mark.parametrize("batch", [(N,), ()])
@pytest.mark.parametrize(
    "options",
    [
        *grid(add_bias_kv=[False, True], add_zero_attn=[False, True], batch_first=[False, True]),
        *grid(kdim=[None, 3], vdim=[None, 7], bias=[False]),
        {"kdim": 3, "vdim": 3, "add_bias_kv": True},
    ],
    ids=str,
)
def test_options(options, batch):
    own, other = pair(**options)
    assert list(own.state_dict()) == list(other.state_dict())
    masks = {"key_padding_mask": hiding(bool, *batch, S), "attn_mask": hiding(float, L, S)}
    compare_calls(own, other, inputs(own, batch), average_attn_weights=bool(batch), **masks)
    compare_calls(own, other, inputs(own, batch), need_weights=False)


@pytest.mark.parametrize("by_key", [None, bool, float])
@pytest.mark.parametrize("by_pair", [None, bool, float])
@pytest.mark.parametrize(("batch", "heads"), [((N,), ()), ((N,), (N * HEADS,)), ((), (HEADS,))])
def test_masks(by_key, by_pair, batch, heads):
    own, other = pair(add_zero_attn=not batch)
    masks = {
        "key_padding_mask": hiding(by_key, *batch, S),
        "attn_mask": hiding(by_pair, *heads, L, S),
    }
    compare_calls(own, other, inputs(own, batch), need_weights=False, **masks)
    compare_calls(own, other, inputs(own, batch), average_attn_weights=False, **masks)


@pytest.mark.parametrize("order", [(0, 0, 0), (0, 1, 1), (0, 0, 1), (0, 1, 0)])
def test_inputs_that_are_one_array(order):
    own, other = pair()
    compare_calls(own, other, inputs(own, keys=L)[:2], order)


def test_learned_masks_get_their_gradients():
    own, other = pair()
    arrays = *inputs(own), normal(N, S), normal(L, S)
    calls = [lambda *x, f=f: f(*x[:4], False, x[4])[0] for f in (own, other)]
    compare(*calls, *arrays, layout="transposed")


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("add_bias_kv", [False, True])
@pytest.mark.parametrize("padding", [None, PADDING])
@pytest.mark.parametrize("with_mask", [False, True])
def test_is_causal(with_mask, padding, add_bias_kv, need_weights):
    own, other = pair(add_bias_kv=add_bias_kv)
    mask = ~np.tri(S, dtype=bool)
    theirs = {"attn_mask": mask, "key_padding_mask": padding, "need_weights": need_weights}
    ours = {**theirs, "attn_mask": mask if with_mask else None, "is_causal": True}
    compare_calls(own, other, inputs(own, queries=S), other_options=theirs, **ours)


@pytest.mark.parametrize(
    "mask",
    [np.where(np.tri(S), normal(S, S), -math.inf), ~np.tri(2, S, S - 2, dtype=bool)],
    ids=["with biases", "after a cache"],
)
def test_is_causal_never_replaces_a_mask(mask):
    own, other = pair()
    theirs = {"attn_mask": mask, "need_weights": False}
    arrays = inputs(own, queries=len(mask))
    compare_calls(own, other, arrays, other_options=theirs, is_causal=True, **theirs)


@pytest.mark.parametrize("kind", [bool, float])
@pytest.mark.parametrize("is_causal", [False, True])
def test_long_masks_that_are_or_nearly_are_causal(kind, is_causal):
    own, other = pair()
    hidden = ~np.tri(70, dtype=bool)
    hidden[3, 68] = is_causal
    mask = hidden if kind is bool else np.where(hidden, -math.inf, normal(70, 70))
    compare_calls(own, other, inputs(own, (), 70, 70), attn_mask=mask, need_weights=False)


def results(layer, arrays, **options):
    layer.zero_grad()
    xs = [nn.Parameter(make(x)) for x in arrays]
    y, weights = layer(*xs, **options)
    (y * make(normal(*y.shape))).sum().backward()
    found = [y, *(x.grad for x in [*xs, *layer.parameters()])]
    return [read(x.detach()) for x in found + ([] if weights is None else [weights])]


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("kind", [bool, float])
def test_a_sequence_that_is_all_padding_gives_the_bias(kind, need_weights):
    own, _ = pair(batch_first=True)
    hidden = PADDING | (np.arange(N) == 1)[:, None]
    padding = hidden if kind is bool else np.where(hidden, -math.inf, 0)
    found = results(own, inputs(own), key_padding_mask=padding, need_weights=need_weights)
    assert all(np.isfinite(x).all() for x in found)
    assert (found[0][1] == read(own.out_proj.bias.detach())).all()
    assert not any(x[1].any() for x in found[1:4] + found[8:])


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("queries", [1, L])
@pytest.mark.parametrize("options", [{}, {"dropout": 0.3}, {"add_bias_kv": True}], ids=str)
def test_padding_reaches_no_result_or_gradient(options, queries, need_weights, poison):
    own, _ = pair(**options)
    q, k, v = inputs(own, queries=queries)
    runs = []
    for filler in 0, poison:
        xt.random.seed(0)
        k[PADDING.T] = v[PADDING.T] = filler
        runs.append(results(own, (q, k, v), key_padding_mask=PADDING, need_weights=need_weights))
    for clean, found in zip(*runs, strict=True):
        np.testing.assert_allclose(found, clean, atol=1e-10, equal_nan=False)


def test_dropout_acts_on_the_weights_and_only_in_training():
    own, other = pair(dropout=0.25)
    arrays = inputs(own, queries=40)
    xt.random.seed(0)
    y, dropped = own(*arrays, average_attn_weights=False)
    xt.random.seed(0)
    assert xt.allclose(own(*arrays, need_weights=False)[0], y)
    whole = own.eval()(*arrays, average_attn_weights=False)[1]
    dropped, whole = read(dropped.detach()), read(whole.detach())
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.05)
    np.testing.assert_allclose(dropped[dropped != 0], whole[dropped != 0] / 0.75)
    compare_calls(own, other.eval(), arrays)


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, L, S), (N, 0, S), (N, L, 0)])
def test_empty_inputs(batch, queries, keys, need_weights):
    own, _ = pair()
    masks = {"key_padding_mask": np.zeros((batch, keys)), "attn_mask": np.zeros((queries, keys))}
    y, *others = results(
        own, inputs(own, (batch,), queries, keys), need_weights=need_weights, **masks
    )
    assert y.shape == (queries, batch, E) and (y == read(own.out_proj.bias.detach())).all()
    assert not any(x.any() for x in others[:6])


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 1e-5), ("float16", 0.01), ("bfloat16", 0.06)]
)
def test_narrow_types_take_masks_of_any_floating_type(dtype, tolerance, need_weights):
    own, _ = pair(add_bias_kv=True)
    arrays, options = inputs(own), {"attn_mask": hiding(float, L, S), "need_weights": need_weights}
    expected = read(own(*arrays, **options)[0].detach())
    found = own.to(dtype=dtype)(*[x.tolist() for x in arrays], **options)[0].detach()
    assert found.dtype == xt.zeros((), dtype=dtype).dtype
    assert abs(read(found).astype(float) - expected).max() < tolerance * abs(expected).max()


@pytest.mark.parametrize("options", [{"add_bias_kv": True}, {"kdim": 40, "vdim": 300}], ids=str)
def test_starting_values_are_spread_as_pytorchs(options):
    xt.random.seed(0), torch.manual_seed(0)
    own, other = (m.MultiheadAttention(256, 4, **options).state_dict() for m in (nn, torch.nn))
    for name, x in own.items():
        assert read(x).std() == pytest.approx(other[name].std().item(), rel=0.15), name


def test_the_last_projection_may_be_any_module():
    own, _ = pair()
    expected = read(own(*inputs(own))[0].detach())
    own.out_proj = nn.Sequential(own.out_proj, nn.Tanh())
    np.testing.assert_allclose(read(own(*inputs(own))[0].detach()), np.tanh(expected))


@pytest.mark.parametrize(
    ("error", "message", "attempt"),
    [
        (ValueError, "3 equal heads", lambda f, x: nn.MultiheadAttention(8, 3)),
        (ValueError, "num_heads must be at least 1", lambda f, x: nn.MultiheadAttention(8, 0)),
        (ValueError, "dropout must be", lambda f, x: nn.MultiheadAttention(8, 2, 1.5)),
        (ValueError, "batch_first=False", lambda f, x: f(x, x[:, :1], x[:, :1])),
        (ValueError, r"but are .*\(4, 3, 8\)$", lambda f, x: f(x, x, x[1:])),
        (ValueError, r"\(L, N, 8\)", lambda f, x: f(x[..., 1:], x, x)),
        (ValueError, "all lack N", lambda f, x: f(x[:, 0], x, x)),
        (ValueError, r"shape \(3, 5\), not \(5, 3\)", lambda f, x: f(x, x, x, x[..., 0] > 0)),
        (ValueError, r"\(5, 5\) or \(6, 5, 5\)", lambda f, x: f(x, x, x, attn_mask=x)),
        (TypeError, "pass mask == 0", lambda f, x: f(x, x, x, np.ones((N, L), int))),
        (TypeError, "input is float32", lambda f, x: f(x, x, np.ones(x.shape, "float32"))),
    ],
)
def test_refusals(error, message, attempt):
    with pytest.raises(error, match=f"^MultiheadAttention: .*{message}"):
        attempt(pair()[0], xt.ones((L, N, E)))
