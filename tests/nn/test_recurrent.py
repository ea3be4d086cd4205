"""The recurrent layers and the packing of sequences, against PyTorch."""

import copy
import pickle

import numpy as np
import pytest
from arrays import make, read
from torch_twins import assert_close, compare, grid, normal, torch, twins
from transform_checks import arrays_of

import xtensor as xt
from xtensor import nn
from xtensor.autograd import no_grad
from xtensor.nn.utils import rnn

their_rnn = torch.nn.utils.rnn
KINDS = [("RNN", {}), ("RNN", {"nonlinearity": "relu"}), ("GRU", {}), ("LSTM", {})]
KINDS += [("LSTM", {"proj_size": 2})]
CELLS = [(f"{name}Cell", options) for name, options in KINDS[:-1]]
DEEP = {"num_layers": 2, "bidirectional": True}
each_kind = pytest.mark.parametrize(("name", "options"), KINDS, ids=str)


def joined(tree):
    """All results as one array of their library."""
    if isinstance(tree, tuple):
        parts = [joined(part) for part in tree]
        return (xt if isinstance(parts[0], xt.Array) else torch).concat(parts)
    return tree.reshape(-1)


def check(own, other, x, state=(), ours=lambda f, *given: f(*given), theirs=None, **how):
    """`ours` and `theirs` call a layer on an input and a state."""

    def wrapped(layer, call):
        def function(x, *state):
            return joined(call(layer, x, state if len(state) == 2 else (*state, None)[0]))

        return function

    compare(wrapped(own, ours), wrapped(other, theirs or ours), x, *state, **how)
    for p, q in zip(own.parameters(), other.parameters(), strict=True):
        assert_close(p.grad, q.grad)


def state_for(layer, *batch):
    if hasattr(layer, "num_layers"):
        batch = (layer.num_layers * (1 + layer.bidirectional), *batch)
    h, c = (
        normal(*batch, layer.proj_size or layer.hidden_size),
        normal(*batch, layer.hidden_size, seed=1),
    )
    return (h, c) if "LSTM" in type(layer).__name__ else (h,)


@each_kind
@pytest.mark.parametrize(
    "more", [{}, {"bias": False, "batch_first": True}, DEEP, {"num_layers": 3}], ids=str
)
def test_layers(name, options, more):
    for shape, has_state in (
        ((5, 4, 2), True),
        ((4, 2), True),
        ((2, 3, 2), False),
        ((1, 1, 2), True),
    ):
        own, other = twins(name, (2, 3), options | more)
        batch = () if len(shape) == 2 else (shape[not own.batch_first],)
        x, state = normal(*shape), state_for(own, *batch) if has_state else ()
        check(own, other, x, state)
        shapes = [[tuple(y.shape) for y in (y, *h)] for y, h in (own(x), other(torch.tensor(x)))]
        assert shapes[0] == shapes[1]
    assert [len(group) for group in own.all_weights] == [len(group) for group in other.all_weights]


@pytest.mark.parametrize(("name", "options"), CELLS, ids=str)
@pytest.mark.parametrize("case", grid(bias=[True, False], batch=[(), (1,), (20,)]), ids=str)
def test_cells(name, options, case):
    for has_state in True, False:
        own, other = twins(name, (2, 3, case["bias"]), options)
        state = state_for(own, *case["batch"]) if has_state else ()
        check(own, other, normal(*case["batch"], 2), state)
    assert (own.bias_ih is None) == (other.bias_ih is None)


@pytest.mark.parametrize("layout", ["transposed", "reversed", "stepped", "misaligned"])
def test_any_strides(layout):
    own, other = twins("LSTM", (2, 3), DEEP)
    check(own, other, normal(5, 4, 2), state_for(own, 4), layout=layout)


@each_kind
@pytest.mark.parametrize("lengths", [[2, 6, 1, 6, 4], [6, 5, 5, 2, 1]], ids=str)
@pytest.mark.parametrize("batch_first", [False, True])
def test_lengths_and_packed_input_never_read_the_padding(name, options, lengths, batch_first):
    x = np.where(np.arange(7)[:, None, None] < np.array(lengths)[:, None], normal(7, 5, 2), np.nan)
    x = x.swapaxes(0, 1) if batch_first else x

    def packing(utils):
        def call(layer, x, state):
            packed = utils.pack_padded_sequence(x, lengths, batch_first, lengths[0] == 6)
            y, last = layer(packed, state)
            return utils.pad_packed_sequence(y, batch_first, total_length=7)[0], last

        return call

    for ours in packing(rnn), lambda layer, x, state: layer(x, state, lengths=make(lengths)):
        own, other = twins(name, (2, 3), options | DEEP | {"batch_first": batch_first})
        check(own, other, x, state_for(own, 5), ours, packing(their_rnn))
        assert all(xt.all(xt.isfinite(p.grad)) for p in own.parameters())


@each_kind
@pytest.mark.parametrize(
    ("steps", "batch", "lengths"), [(0, 2, None), (3, 0, None), (3, 0, []), (3, 2, [0, 0])]
)
def test_without_steps_the_state_passes_through(name, options, steps, batch, lengths):
    layer = getattr(nn, name)(2, 3, **options, **DEEP, dtype="float64")
    state = [xt.autograd.variable(make(part)) for part in state_for(layer, batch)]
    y, *last = arrays_of(
        layer(normal(steps, batch, 2), state if name == "LSTM" else state[0], lengths=lengths)
    )
    assert y.shape == (steps, batch, 2 * (layer.proj_size or 3)) and not xt.any(y)
    joined((y, *last)).sum().backward()
    for before, after in zip(state, last, strict=True):
        assert xt.all(before == after) and xt.all(before.grad == 1)


def test_an_unbatched_input_has_one_length():
    layer, x = nn.GRU(2, 3, bidirectional=True, dtype="float64"), normal(5, 2)
    with no_grad():
        (y, h), (short, short_h) = layer(x, lengths=3), layer(x[:3])
    np.testing.assert_allclose(read(y), np.pad(read(short), ((0, 2), (0, 0))), atol=1e-14)
    np.testing.assert_allclose(read(h), read(short_h), atol=1e-14)


def test_dropout_acts_between_layers_and_only_in_training():
    own, other = twins("LSTM", (2, 3, 2), {"dropout": 1.0})
    check(own, other, normal(4, 2, 2))
    own, other = twins("GRU", (2, 3, 2), {"dropout": 0.5})
    check(own.eval(), other.eval(), normal(4, 2, 2))
    with pytest.warns(UserWarning, match="GRU: dropout acts between layers"):
        nn.GRU(2, 3, dropout=0.5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_a_narrow_type_is_rounded_only_at_the_end(name, dtype):
    own = getattr(nn, name)(2, 3, dtype=dtype)
    exact, x = copy.deepcopy(own).to(dtype="float64"), make(normal(12, 2, 2)).astype(dtype)
    found = []
    for layer, given in (own, x), (exact, x.astype("float64")):
        y = joined(layer(given))
        y.sum().backward()
        found.append([y.detach(), *(p.grad for p in layer.parameters())])
    for narrow, wide in zip(*found, strict=True):
        bound = max(xt.finfo(narrow.dtype).eps, 1e-6) * float(abs(wide).max())
        assert narrow.dtype == x.dtype and abs(narrow.astype("float64") - wide).max() <= bound


@pytest.mark.parametrize(("name", "options"), KINDS + CELLS, ids=str)
def test_starting_values_keys_and_copies(name, options):
    own, other = (getattr(library, name)(30, 25, **options) for library in (nn, torch.nn))
    assert [(k, x.shape) for k, x in own.state_dict().items()] == [
        (k, x.shape) for k, x in other.state_dict().items()
    ]
    assert all(0.1 < abs(x).max() <= 0.2 + 1e-7 for x in own.state_dict().values())
    again, x = pickle.loads(pickle.dumps(own)), normal(4, 30).astype("float32")
    assert xt.all(joined(again(x)) == joined(own(x.tolist())))


def test_repr():
    assert repr(nn.LSTM(2, 3, 2, False, proj_size=1)) == repr(
        torch.nn.LSTM(2, 3, 2, False, proj_size=1)
    )
    assert repr(nn.RNNCell(2, 3, nonlinearity="relu")) == "RNNCell(2, 3, nonlinearity='relu')"


def test_writing_to_a_result_changes_no_other_and_no_gradient():
    def overwriting(layer, x, state):
        y, (h, c) = layer(x)
        y = y if isinstance(y, xt.Array) else y.clone()
        y *= 2
        return y, h, c

    check(*twins("LSTM", (2, 3)), normal(4, 2, 2), ours=overwriting)


SEQUENCES = [normal(n, 2, 3) for n in (2, 4, 1, 4)]


@pytest.mark.parametrize("options", grid(batch_first=[False, True], padding_side=["left", "right"]))
def test_pad_sequence(options):
    compare(
        lambda *xs: rnn.pad_sequence(xs, padding_value=-1, **options),
        lambda *xs: their_rnn.pad_sequence(xs, padding_value=-1, **options),
        *SEQUENCES,
    )


def test_packing_and_unpacking():
    ours = rnn.pack_sequence(SEQUENCES, enforce_sorted=False)
    theirs = their_rnn.pack_sequence([*map(torch.tensor, SEQUENCES)], enforce_sorted=False)
    expected = their_rnn.pad_packed_sequence(theirs, True, 7.0)
    for packed in ours, theirs, pickle.loads(pickle.dumps(ours)):
        for x, y in zip(rnn.pad_packed_sequence(packed, True, 7.0), expected, strict=True):
            assert_close(x, y, 0)
    for x, y in zip(ours, theirs, strict=True):
        assert_close(x, y, 0)
    assert [x.tolist() for x in rnn.unpack_sequence(ours)] == [x.tolist() for x in SEQUENCES]
    assert ours.batch_sizes.device == "cpu" and ours.to(xt.float32).data.dtype == xt.float32


def test_lists_of_tokens_are_padded_as_they_are():
    padded = rnn.pad_sequence([[], [3, 4], [5]], batch_first=True)
    assert padded.dtype == xt.int64 and padded.tolist() == [[0, 0], [3, 4], [5, 0]]
    assert rnn.pad_sequence([[1], [0.5]]).tolist() == [[1, 0.5]]
    assert rnn.pad_sequence([[], [[1, 2]]]).tolist() == [[[0, 0], [1, 2]]]
    assert nn.utils.clip_grad_norm_ is nn.optim.clip_grad_norm_


def zeros(*shape):
    return xt.zeros(shape, dtype=xt.float32)


def with_weight(weight):
    layer = nn.GRU(2, 3)
    layer.weight_hh_l0 = nn.Parameter(weight)
    return layer(zeros(4, 2))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nn.LSTM(2, 0), ValueError, "LSTM: hidden_size"),
        (lambda: nn.LSTM(2, 3, 0), ValueError, "LSTM: num_layers"),
        (lambda: nn.LSTM(2, 3, 2, 0.5), TypeError, "LSTM: bias"),
        (lambda: nn.LSTM(2, 3, 2, dropout=True), TypeError, "LSTM: dropout"),
        (lambda: nn.LSTM(2, 3, proj_size=3), ValueError, "LSTM: proj_size"),
        (lambda: nn.RNN(2, 3, 1, "gelu"), ValueError, "RNN: nonlinearity"),
        (lambda: nn.GRU(2, 3)(zeros(4, 1, 3)), ValueError, "GRU: .* 2 features"),
        (lambda: nn.GRU(2, 3)(xt.zeros((4, 2))), TypeError, "GRU: input is float64"),
        (lambda: nn.GRU(2, 3)(zeros(4, 5, 2), zeros(5, 3)), ValueError, r"GRU: hx .*\(1, 5, 3\)"),
        (lambda: nn.GRU(2, 3)(zeros(4, 2), (zeros(1, 3),) * 2), TypeError, "GRU: hx must be one"),
        (lambda: nn.LSTM(2, 3)(zeros(4, 2), zeros(2, 1, 3)), TypeError, "LSTM: hx must be a pair"),
        (lambda: nn.LSTMCell(2, 3)(zeros(4, 1, 2)), ValueError, "LSTMCell: .* 1 or 2 axes"),
        (lambda: with_weight(zeros(3, 9)), ValueError, "GRU: weight_hh_l0 has shape"),
        (lambda: nn.RNN(2, 3)(zeros(4, 2, 2), lengths=[5, 1]), ValueError, "RNN: lengths .* not 5"),
        (lambda: nn.RNN(2, 3)(zeros(4, 2, 2), lengths=[1]), ValueError, "RNN: there are 1 lengths"),
        (lambda: nn.RNN(2, 3)(zeros(4, 1, 2), lengths=[1.5]), TypeError, "RNN: .* integers"),
        (lambda: nn.RNN(2, 3)(rnn.pack_sequence([zeros(1, 2)]), lengths=[1]), ValueError, "own"),
        (lambda: nn.RNN(2, 3)(rnn.PackedSequence(zeros(3, 2), [1, 2])), ValueError, "never rise"),
        (lambda: nn.RNN(2, 3)(rnn.PackedSequence(zeros(2, 2), [2], [0, 0])), ValueError, "order"),
        (lambda: rnn.pack_padded_sequence(zeros(2, 2), [1, 2]), ValueError, "enforce_sorted"),
        (lambda: rnn.pack_padded_sequence(zeros(2, 2), [1, 0]), ValueError, "from 1 to"),
        (lambda: rnn.pad_packed_sequence(zeros(2, 2)), TypeError, "needs a PackedSequence"),
        (
            lambda: rnn.pad_packed_sequence(rnn.pack_sequence([[1, 2]]), total_length=1),
            ValueError,
            "total_length",
        ),
        (lambda: rnn.pad_sequence([[1]], padding_value=0.5), ValueError, "0.5 does not fit"),
        (lambda: rnn.pad_sequence([xt.arange(2), [0.5]]), TypeError, "sequence 1 is float64"),
        (lambda: rnn.pad_sequence([1, 2]), ValueError, "sequence 0 has shape"),
        (lambda: rnn.pad_sequence([]), ValueError, "at least one"),
        (lambda: rnn.pad_sequence([zeros(2, 3), zeros(2, 1)]), ValueError, "sequence 1 has shape"),
        (lambda: rnn.pad_sequence([zeros(2), xt.zeros(2)]), TypeError, "sequence 1 is float64"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()
