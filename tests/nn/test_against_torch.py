"""Every layer, loss and optimiser against PyTorch: values, gradients and state."""

import inspect
import math
import re
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pytest
from arrays import make, read
from torch_twins import (
    assert_close,
    assert_same_state,
    chances,
    classes,
    compare,
    for_torch,
    grid,
    need_recent_torch,
    normal,
    torch,
    twins,
)

import xtensor as xt
from xtensor import nn
from xtensor.nn import functional as F

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'", "ignore:reduction")


KINKS = np.concatenate([[0, 0.5, -0.5, 3, -3, 1, -1, 2, 30, -30, 800, -800], 2 * normal(12)])
KINKS = KINKS.reshape(2, 6, 2)
IMAGES = normal(2, 4, 7, 6)
ROWS = normal(2, 3, 4)
MODES = ["zeros", "reflect", "replicate", "circular"]
BOTH = [False, True]
RUNNING = grid(momentum=[0.3, None], affine=BOTH, track_running_stats=BOTH, eps=[0.01])

# Each row: the class, its arguments, its sets of options, and the inputs.
LAYERS = [
    *[(name, (), [{}], [KINKS]) for name in ("ReLU", "SiLU", "Mish", "Sigmoid", "LogSigmoid")],
    *[(name, (), [{}], [KINKS]) for name in ("Tanh", "Hardswish", "Tanhshrink")],
    ("LeakyReLU", (), [{}, {"negative_slope": -2}], [KINKS]),
    ("ELU", (), [{}, {"alpha": 0.3}], [KINKS]),
    ("GELU", (), [{}, {"approximate": "tanh"}], [KINKS]),
    ("GLU", (), [{}, {"axis": 1}], [KINKS]),
    *[(name, (), [{}, {"lambd": 2}], [KINKS]) for name in ("Hardshrink", "Softshrink")],
    *[(name, (), grid(axis=[0, 1, -1]), [KINKS]) for name in ("Softmax", "LogSoftmax")],
    ("Linear", (4, 5), grid(bias=BOTH), [ROWS, ROWS[0], ROWS[0, 0], ROWS[:0]]),
    ("Flatten", (), [{}, {"start_axis": 0, "end_axis": -2}], [IMAGES, ROWS[:0]]),
    ("Dropout", (), grid(p=[0, 1]), [ROWS]),
    ("Embedding", (5, 3), grid(padding_idx=[None, 0, -1]), [classes(5, 4, 6), classes(5)]),
    ("Conv2d", (4, 6, (3, 2)), grid(padding=[(2, 1), "same"], padding_mode=MODES), [IMAGES]),
    (
        "Conv2d",
        (4, 8, 3),
        grid(stride=[1, (2, 3)], dilation=[1, (2, 1)], groups=[1, 2, 4]),
        [IMAGES],
    ),
    ("Conv2d", (4, 2, 1), [{"bias": False, "padding": "valid"}], [IMAGES, IMAGES[0], IMAGES[:0]]),
    ("Conv2d", (4, 2, 4), [{"padding": "same", "dilation": (3, 2)}], [IMAGES]),
    ("MaxPool2d", ((3, 2),), grid(stride=[None, 2], padding=[0, 1], ceil_mode=BOTH), [IMAGES]),
    ("MaxPool2d", (2,), grid(dilation=[1, (2, 3)]), [IMAGES[0], IMAGES.round(), IMAGES[:0]]),
    ("MaxPool2d", (8, 3), [{"ceil_mode": True}], [IMAGES]),
    ("AvgPool2d", (3, 2), grid(padding=[0, 1], ceil_mode=BOTH, count_include_pad=BOTH), [IMAGES]),
    ("AvgPool2d", ((2, 3),), [{}, {"divisor_override": 5}], [IMAGES[0], IMAGES[:0]]),
    ("AdaptiveAvgPool2d", (), grid(output_size=[1, (3, 4), (None, 2), 9]), [IMAGES, IMAGES[0]]),
    ("BatchNorm1d", (3,), RUNNING, [ROWS, ROWS[..., 0]]),
    ("BatchNorm2d", (4,), [{}, *RUNNING, {"bias": False}], [IMAGES, IMAGES[:1] + 5]),
    ("GroupNorm", (), grid(num_groups=[1, 2, 4], num_channels=[4], affine=BOTH), [IMAGES, ROWS[0]]),
    ("GroupNorm", (2, 4), [{"eps": 0.1, "bias": False}], [IMAGES]),
    ("LayerNorm", (4,), [{}, {"bias": False}, {"elementwise_affine": False}], [ROWS, ROWS[:0]]),
    ("LayerNorm", ((3, 4),), [{"eps": 0.1}], [ROWS, ROWS[0]]),
    ("RMSNorm", (4,), [{}, {"elementwise_affine": False}], [ROWS, ROWS * 1e-3]),
    ("RMSNorm", ((3, 4),), [{"eps": 0.1}], [ROWS, ROWS[0]]),
]

A, B, C = (normal(6, 4, seed=seed) for seed in range(3))
ERRORS = [(A, B), (np.array([0, 1, -1, 0.5, -0.5, 9]), np.zeros(6)), (A[0, 0], B[0, 0])]
SIGNS = np.sign(C).astype(int)
WEIGHTS = [None, chances(4)]
LABELLED = [(A, classes(4, 6)), (A[0], np.array(2)), (IMAGES, classes(4, 2, 7, 6))]
SOFT = [(A, chances(6, 4)), (A[0], chances(4)), (IMAGES, chances(2, 4, 7, 6))]
LOSSES = [
    ("L1Loss", [{}], ERRORS),
    ("MSELoss", [{}], ERRORS),
    ("SmoothL1Loss", [{}, {"beta": 0.5}, {"beta": 0}], ERRORS),
    ("HuberLoss", [{}, {"delta": 0.5}], ERRORS),
    ("NLLLoss", grid(weight=WEIGHTS, ignore_index=[-100, 1]), LABELLED),
    ("NLLLoss", grid(weight=WEIGHTS), [(A, np.array([0, -100, 3, 3, -100, 1]))]),
    (
        "CrossEntropyLoss",
        grid(weight=WEIGHTS, ignore_index=[-100, 1], label_smoothing=[0, 0.2]),
        LABELLED,
    ),
    ("CrossEntropyLoss", grid(weight=WEIGHTS), [(A * 500, np.array([0, -100, 3, 3, -100, 1]))]),
    ("CrossEntropyLoss", grid(weight=WEIGHTS, label_smoothing=[0, 0.2]), SOFT),
    ("BCELoss", grid(weight=WEIGHTS), [(chances(6, 4), chances(6, 4, seed=1))]),
    (
        "BCEWithLogitsLoss",
        grid(weight=WEIGHTS, pos_weight=WEIGHTS),
        [SOFT[0], (KINKS.reshape(6, 4), chances(6, 4).round())],
    ),
    ("KLDivLoss", grid(log_target=BOTH), SOFT),
    ("HingeEmbeddingLoss", [{}, {"margin": 0.3}], [(A, SIGNS), (A.round(), SIGNS)]),
    ("MarginRankingLoss", [{}, {"margin": 1}], [(A, B, SIGNS), (A.round(), B.round(), SIGNS)]),
    (
        "TripletMarginLoss",
        [{}, {"margin": 0.2, "eps": 0.1}, *grid(p=[1, 3, math.inf], swap=BOTH)],
        [(A, B, C), (A[0], B[0], C[0])],
    ),
]
OPTIMISERS = [
    ("SGD", [{}, {"weight_decay": 0.1, "maximize": True}, {"momentum": 0.9, "nesterov": True}]),
    ("SGD", grid(momentum=[0.8], dampening=[0, 0.3], weight_decay=[0, 0.1])),
    ("Adam", [{"betas": (0.5, 0.7), "eps": 0.1}, *grid(amsgrad=BOTH, weight_decay=[0, 0.1])]),
    ("AdamW", [{}, {"maximize": True}, {"amsgrad": True, "betas": (0.6, 0.7), "weight_decay": 1}]),
    ("RMSprop", [{"alpha": 0.8, "eps": 0.1, "weight_decay": 0.1}]),
    ("RMSprop", grid(momentum=[0, 0.5], centered=BOTH)),
]


def names(table):
    return [row[0] for row in table]


@pytest.mark.parametrize(("name", "args", "choices", "inputs"), LAYERS, ids=names(LAYERS))
def test_layers(name, args, choices, inputs):
    layouts = cycle(["contiguous", "transposed", "reversed", "stepped"])
    for options in choices:
        own, other = twins(name, args, options)
        for training in (True, False) if name.startswith(("Batch", "Drop")) else (True,):
            for x in inputs:
                compare(own.train(training), other.train(training), x, layout=next(layouts))


@pytest.mark.parametrize(("name", "args", "choices", "inputs"), LAYERS, ids=names(LAYERS))
def test_layers_in_float32(name, args, choices, inputs):
    x = inputs[0].astype("float32") if inputs[0].dtype.kind == "f" else inputs[0]
    compare(*twins(name, args, choices[-1], "float32"), x, tolerance=3e-5)


@pytest.mark.parametrize("name", ["relu", "leaky_relu", "elu", "silu", "mish", "hardswish"])
def test_activations_in_place(name):
    def written(functions):
        def function(x):
            y = x * 2
            assert getattr(functions, name)(y, inplace=True) is y
            return y

        return function

    compare(written(F), written(torch.nn.functional), ROWS)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(("name", "choices", "inputs"), LOSSES, ids=names(LOSSES))
def test_losses(name, choices, inputs, reduction):
    for options, arrays in product(choices, inputs):
        compare(*twins(name, (), {**options, "reduction": reduction}), *arrays)


def test_losses_at_the_edges():
    compare(*twins("KLDivLoss", (), {"reduction": "batchmean"}), *SOFT[2])
    compare(*twins("TripletMarginLoss", (), {"eps": 0, "margin": 9}), A, A, B)
    y = [0.0, 1, 1, 0]
    for name, x in ("binary_cross_entropy", [0.0, 1, 0, 1]), ("kl_div", [-1.0, -2, -3, -4]):
        own, other = getattr(F, name), getattr(torch.nn.functional, name)
        compare(
            lambda x, f=own: f(x, y),
            lambda x, f=other: f(x, torch.tensor(y, dtype=x.dtype)),
            np.array(x),
            tolerance=1e-8,  # PyTorch's bound of 1e-12 on the divisor is rounded to float32
        )


MASK = normal(3, 5) > 0
MASK[1] = False


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"is_causal": True},
        {"scale": 0.7},
        {"attn_mask": MASK},
        {"attn_mask": normal(2, 1, 1, 5)},
        {"attn_mask": np.where(MASK, 0, -np.inf)},
        {"dropout_p": 1.0},
    ],
)
@pytest.mark.parametrize("batch", [(2, 4), (1, 4), (1,), (2, 2)])
def test_attention(options, batch):
    options = {**options, "enable_gqa": batch == (2, 2)}
    compare(
        lambda *x: F.scaled_dot_product_attention(*x, **options),
        lambda *x: torch.nn.functional.scaled_dot_product_attention(*x, **for_torch(options)),
        *(normal(2, 4, 3, 6), normal(*batch, 5, 6), normal(*batch, 5, 2)),
    )


def test_attention_by_its_mask():
    attend = F.scaled_dot_product_attention, torch.nn.functional.scaled_dot_product_attention
    compare(*attend, normal(2, 3, 6), normal(2, 5, 6), normal(2, 5, 2), normal(3, 5))


def network(library):
    return library.Sequential(
        library.Conv2d(4, 4, 3, padding=1, bias=False),
        library.BatchNorm2d(4),
        library.ReLU(),
        library.MaxPool2d(2),
        library.Flatten(),
        library.Linear(36, 8),
        library.LayerNorm(8),
        library.GELU(),
        library.Linear(8, 4),
    )


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop"])
def test_twenty_training_steps(name):
    torch.manual_seed(0)
    own, other = network(nn).to(xt.float64), network(torch.nn).double()
    own.load_state_dict(other.state_dict())
    options = {"lr": 0.003} | ({"momentum": 0.9} if name == "SGD" else {})
    for model, library, optim, clip, array in (
        (own, F, nn.optim, nn.optim.clip_grad_norm_, make),
        (other, torch.nn.functional, torch.optim, torch.nn.utils.clip_grad_norm_, torch.tensor),
    ):
        optimizer = getattr(optim, name)(model.parameters(), **options)
        for step in range(20):
            optimizer.zero_grad()
            logits = model(array(normal(6, 4, 7, 6, seed=step)))
            library.cross_entropy(logits, array(classes(4, 6))).backward()
            clip(model.parameters(), 2.0)
            optimizer.step()
    assert_same_state(own, other, 1e-9)


@pytest.mark.parametrize(("name", "choices"), OPTIMISERS, ids=names(OPTIMISERS))
def test_optimisers(name, choices):
    """With two groups, a changing rate, gradients that are absent, and a state from PyTorch."""
    for options in choices:
        xs = [nn.Parameter(x) for x in (A, B[0], C[0, 0])]
        ys = [torch.nn.Parameter(torch.tensor(x)) for x in (A, B[0], C[0, 0])]
        own, other = (
            getattr(library, name)([{"params": p[:2]}, {"params": p[2], "lr": 0.1}], **options)
            for library, p in ((nn.optim, xs), (torch.optim, ys))
        )
        for step in range(20):
            for k, (x, y) in enumerate(zip(xs, ys, strict=True)):
                g = normal(*x.shape, seed=step)
                absent = (step + k) % 5 == 1
                x.grad, y.grad = (None, None) if absent else (make(g, "reversed"), torch.tensor(g))
            for optimizer in own, other:
                optimizer.step()
                optimizer.param_groups[0]["lr"] *= 1.2
            if step == 10:
                own.load_state_dict(other.state_dict())
        for x, y in zip(xs, ys, strict=True):
            assert_close(x, y)
        found, expected = own.state_dict()["state"], other.state_dict()["state"]
        assert {k: set(v) for k, v in found.items()} == {k: set(v) for k, v in expected.items()}


@pytest.mark.parametrize("options", grid(max_norm=[0.5, 100], norm_type=[1, 2, 3.5, math.inf]))
def test_clipping(options):
    own, other = twins("Linear", (4, 3))
    compare(own, other, A)
    norm = nn.optim.clip_grad_norm_(own.parameters(), **options)
    assert_close(norm, torch.nn.utils.clip_grad_norm_(other.parameters(), **options))
    assert_close(own.weight.grad, other.weight.grad)
    assert_close(own.bias.grad, other.bias.grad)


def test_every_class_is_named_in_a_test_beside_pytorch():
    sources = [path.read_text() for path in Path(__file__).parent.glob("test_*.py")]
    text = "".join(source for source in sources if "torch_twins" in source)
    # Families are tested by their stems, as in f"MaxPool{rank}d".
    stems = {re.sub(r"[123]d$", "", name) for _, _, name in shared_names() if name[0].isupper()}
    stems = {stem.removesuffix("Pad").removesuffix("Base") for stem in stems}
    assert {stem for stem in stems if stem not in text} == set()


def shared_names():
    for own, other in [
        (nn, torch.nn),
        (F, torch.nn.functional),
        (nn.init, torch.nn.init),
        (nn.optim, torch.optim),
        (nn.optim.lr_scheduler, torch.optim.lr_scheduler),
    ]:
        for name in own.__all__:
            if callable(getattr(other, name, None)):
                yield own, other, name


def test_arguments_have_the_names_places_and_defaults_of_torch():
    need_recent_torch("some arguments")
    for own, other, name in shared_names():
        if inspect.isbuiltin(getattr(other, name)) or "max_pool" in name:  # no signature
            continue
        theirs = inspect.signature(getattr(other, name)).parameters
        if "kwargs" in theirs and "args" in theirs:
            continue
        for place, p in enumerate(inspect.signature(getattr(own, name)).parameters.values()):
            if "axis" in (key := p.name) or p.kind == p.VAR_POSITIONAL:  # axis is a second name
                continue
            default = theirs[key].default  # an activation's is a function, or here its name
            assert p.default in (getattr(default, "__name__", None) or default, default, p.empty), (
                name,
                key,
            )
            assert p.kind == p.KEYWORD_ONLY or list(theirs)[place] == key, (name, key)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("Linear", (30, 2000)),
        ("Conv2d", (4, 2000, 3, 1, 0, 1, 2)),
        ("Embedding", (2000, 9, 3)),
        ("BatchNorm1d", (3,)),
        ("GroupNorm", (1, 3)),
        ("LayerNorm", (3,)),
        ("RMSNorm", (3,)),
    ],
)
def test_starting_values_are_spread_as_in_torch(name, args):
    xt.random.seed(0)
    torch.manual_seed(0)
    own, other = (getattr(library, name)(*args).state_dict() for library in (nn, torch.nn))
    for key, y in other.items():
        assert read(own[key]).dtype == y.numpy().dtype
        found, expected = (np.quantile(v, [0.02, 0.5, 0.98]) for v in (read(own[key]), y.numpy()))
        np.testing.assert_allclose(found, expected, rtol=0, atol=0.1 * expected.max())


def test_checkpoints_go_both_ways(tmp_path):
    from safetensors.torch import load_file, save_file

    own, other = network(nn), network(torch.nn)
    nn.save(own.state_dict(), tmp_path / "own")
    other.load_state_dict(load_file(tmp_path / "own"))
    assert_same_state(own, other, 0)
    other = network(torch.nn).bfloat16()
    save_file(other.state_dict(), tmp_path / "other")
    own.load_state_dict(nn.load(tmp_path / "other"))
    assert_same_state(own, other.float(), 0)
