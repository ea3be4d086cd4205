"""Transformers and their layers beside PyTorch's, with padding, and under the transforms."""

import copy
import math
import pickle

import numpy as np
import pytest
from arrays import make, read
from torch_twins import (
    assert_close,
    assert_same_state,
    classes,
    compare,
    grid,
    normal,
    torch,
    twins,
)

import xtensor as xt
from xtensor import nn
from xtensor.autograd import checkpoint, grad, jvp, vmap

pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")

N, S, T, E = 3, 6, 5, 8
SOURCE_PADDING = np.arange(S) >= np.array([[6], [4], [2]])
TARGET_PADDING = np.arange(T) >= np.array([[3], [5], [4]])
OPTIONS = [
    *grid(norm_first=[False, True], batch_first=[False, True]),
    {"activation": "gelu", "layer_norm_eps": 0.1},
    {"activation": lambda x: x * x / 9, "bias": False},
]


def later(size):
    return ~np.tri(size, dtype=bool)


def sequences(length, batch_first):
    return normal(*((N, length) if batch_first else (length, N)), E)


def pair(name, *sizes, **options):
    return twins(name, (E, 2, *sizes, 12), {"dropout": 0.0, **options})


@pytest.mark.parametrize("options", OPTIONS)
def test_encoder_layer(options):
    own, other = pair("TransformerEncoderLayer", **options)
    x = sequences(S, options.get("batch_first"))
    compare(own, other, x, later(S), SOURCE_PADDING, layout="transposed")
    compare(own, other, normal(S, E))


@pytest.mark.parametrize("options", OPTIONS)
def test_decoder_layer(options):
    own, other = pair("TransformerDecoderLayer", **options)
    x, memory = (sequences(n, options.get("batch_first")) for n in (T, S))
    compare(own, other, x, memory, later(T), later(S)[1:], TARGET_PADDING, SOURCE_PADDING)
    compare(own, other, normal(T, E), normal(S, E))


@pytest.mark.parametrize("options", OPTIONS)
def test_transformer(options):
    own, other = pair("Transformer", 2, 2, **options)
    x, y = (sequences(n, options.get("batch_first")) for n in (S, T))
    masks = later(S).T, later(T), later(S)[1:], SOURCE_PADDING[:1].repeat(N, 0), TARGET_PADDING
    compare(own, other, x, y, *masks, SOURCE_PADDING, tolerance=1e-8)


@pytest.mark.parametrize("hint", ["src_is_causal", "tgt_is_causal", "memory_is_causal"])
def test_each_hint_does_what_its_mask_does(hint):
    own, other = pair("Transformer", 1, 1)
    x, y = normal(2, S, N, E)
    mask = hint.replace("is_causal", "mask")
    expected = other(torch.tensor(x), torch.tensor(y), **{mask: torch.tensor(later(S))})
    assert_close(own(x, y, **{hint: True}), expected)
    given = nn.Transformer.generate_square_subsequent_mask(S)
    assert_close(own(x, y, **{hint: True, mask: given}), expected)


@pytest.mark.parametrize("size", [0, 1, 4])
def test_the_square_mask(size):
    own, other = (m.Transformer.generate_square_subsequent_mask for m in (nn, torch.nn))
    assert_close(own(size), other(size))
    assert_close(own(size, dtype=xt.float16), other(size, dtype=torch.float16))


def test_stacks_hold_copies_and_call_overridden_blocks():
    def build(nn):
        class Gated(nn.TransformerEncoderLayer):
            def _sa_block(self, x, attn_mask, key_padding_mask, is_causal=False):
                return super()._sa_block(x, attn_mask, key_padding_mask, is_causal) * x

            def _ff_block(self, x):
                return -super()._ff_block(x)

        layer = Gated(E, 2, 12, 0.0, nn.SiLU())
        return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False, mask_check=False)

    own, other = build(nn).to(dtype=xt.float64), build(torch.nn).double()
    first, second = (layer.linear1.weight for layer in own.layers)
    assert first is not second and (first == second).all()
    assert [name for name, _ in own.named_modules()] == [name for name, _ in other.named_modules()]
    own.load_state_dict(other.state_dict())
    compare(own, other, normal(S, N, E))


def test_starting_values_are_spread_as_pytorchs():
    xt.random.seed(0), torch.manual_seed(0)
    own, other = (m.Transformer(64, 2, 2, 1, 200).state_dict() for m in (nn, torch.nn))
    for name, x in own.items():
        assert read(x).std() == pytest.approx(other[name].std().item(), rel=0.25), name
    assert (own["encoder.layers.0.linear1.weight"] != own["encoder.layers.1.linear1.weight"]).any()


def test_every_dropout_acts_in_training_and_none_in_use():
    own, other = pair("TransformerDecoderLayer", dropout=0.5)
    x, memory = normal(T, N, E), normal(S, N, E)
    compare(own.eval(), other.eval(), x, memory)
    expected = own(x, memory)
    for name in ["self_attn", "multihead_attn", "dropout", "dropout1", "dropout2", "dropout3"]:
        getattr(own.eval(), name).train()
        assert not xt.allclose(own(x, memory), expected), name


def language_model(nn, library):
    """A subclass that keeps the encoder, and puts a projection in the place of the decoder."""

    class Model(nn.Transformer):
        def __init__(self):
            super().__init__(
                d_model=E, nhead=2, dim_feedforward=12, num_encoder_layers=2, dropout=0
            )
            self.src_mask = None
            self.input_emb = nn.Embedding(11, E)
            self.decoder = nn.Linear(E, 11)
            nn.init.uniform_(self.input_emb.weight, -0.1, 0.1)
            nn.init.zeros_(self.decoder.bias)

        def forward(self, src):
            self.src_mask = library.log(library.tril(library.ones((len(src), len(src)))))
            return self.decoder(self.encoder(self.input_emb(src) * E**0.5, mask=self.src_mask))

    return Model()


def test_a_language_model_trains_as_in_pytorch():
    torch.manual_seed(0)
    own, other = language_model(nn, xt), language_model(torch.nn, torch)
    own.load_state_dict(other.state_dict())
    text, histories = classes(11, S + 1, N), []
    for model, optim, functional, words in [
        (own, nn.optim, nn.functional, make(text)),
        (other, torch.optim, torch.nn.functional, torch.tensor(text)),
    ]:
        optimizer, losses = optim.SGD(model.parameters(), lr=0.05, momentum=0.8), []
        for _ in range(12):
            optimizer.zero_grad()
            scores = model(words[:-1]).reshape(-1, 11)
            loss = functional.cross_entropy(scores, words[1:].reshape(-1))
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        histories.append(losses)
    np.testing.assert_allclose(*histories, rtol=1e-4)
    assert histories[0][-1] < 0.7 * histories[0][0]
    assert_same_state(own, other, 1e-4)


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize(
    "options",
    grid(dropout=[0.0, 0.2], norm_first=[False, True], batch_first=[False, True]),
    ids=str,
)
def test_padding_reaches_no_other_position_and_no_gradient(options, poison):
    own, _ = pair("Transformer", 2, 1, **options)
    first, runs = options["batch_first"], []
    source, target = (x if first else x.T for x in (SOURCE_PADDING, TARGET_PADDING))
    for filler in 0, poison:
        xt.random.seed(0), own.zero_grad()
        x, y = sequences(S, first), sequences(T, first)
        x[source] = y[target] = filler
        x, y = nn.Parameter(make(x)), nn.Parameter(make(y))
        masks = None, later(T), None, SOURCE_PADDING, TARGET_PADDING, SOURCE_PADDING
        kept = own(x, y, *masks)[make(~target)]
        (kept**2).sum().backward()
        runs.append([kept.detach(), *(p.grad for p in [x, y, *own.parameters()])])
    for clean, found in zip(*runs, strict=True):
        np.testing.assert_allclose(read(found), read(clean), atol=1e-8, equal_nan=False)


def test_transforms():
    own, other = pair("TransformerEncoderLayer", batch_first=True, activation="gelu")
    x, padding, mask = make(sequences(S, True)), make(SOURCE_PADDING), make(later(S))

    def loss(x, padding):
        return (own(x, mask, padding) ** 2).sum()

    theirs = torch.tensor(read(x), requires_grad=True)
    (other(theirs, torch.tensor(later(S)), torch.tensor(SOURCE_PADDING)) ** 2).sum().backward()
    assert_close(grad(loss)(x, padding), theirs.grad)
    assert_close(vmap(grad(loss))(x, padding), theirs.grad)
    assert_close(grad(checkpoint(loss))(x, padding), theirs.grad)
    assert_close(xt.fuse(grad(loss))(x, padding), theirs.grad)
    assert_close(jvp(lambda x: loss(x, padding), (x,), (x,))[1], (theirs.grad * theirs).sum())


def test_copies_and_pickles():
    own, x = nn.Transformer(E, 2, 1, 1, 12, activation="gelu").eval(), normal(S, E).tolist()
    for twin in copy.deepcopy(own), pickle.loads(pickle.dumps(own)):
        assert (twin(x, x) == own(x, x)).all()


def test_custom_parts_and_empty_inputs():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(E, 2, 4), 1)
    own = nn.Transformer(E, 2, 3, 1, 12, custom_encoder=encoder)
    assert own.encoder is encoder
    for shape in (0, N, E), (S, 0, E):
        x = xt.zeros(shape, dtype=xt.float32)
        assert own(x, x).shape == shape


def test_refusals():
    with pytest.raises(ValueError, match=r"^TransformerEncoderLayer: activation .* not 'tanh'"):
        nn.TransformerEncoderLayer(E, 2, activation="tanh")
    with pytest.raises(TypeError, match=r"^TransformerDecoderLayer: activation .* an instance"):
        nn.TransformerDecoderLayer(E, 2, activation=nn.GELU)
    with pytest.raises(TypeError, match=r"^TransformerEncoder: the layer must be a Module"):
        nn.TransformerEncoder(nn.TransformerEncoderLayer, 2)
    with pytest.raises(ValueError, match=r"^generate_square_subsequent_mask: sz"):
        nn.Transformer.generate_square_subsequent_mask(-1)
