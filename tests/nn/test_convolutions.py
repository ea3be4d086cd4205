"""Convolutions of each rank, plain and transposed, against PyTorch."""

import pickle

import numpy as np
import pytest
from arrays import make, read, threads
from fused_cases import without_kernels
from torch_twins import assert_close, compare, grid, normal, torch, twins

import xtensor as xt
from xtensor import nn
from xtensor.autograd import checkpoint, grad, jvp, vmap
from xtensor.nn import functional as F

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'", "ignore:`torch.jit.script`")

MODES = ["zeros", "reflect", "replicate", "circular"]
SIZES = {"1": (9,), "2": (4, 5), "3": (4, 3, 5)}
KINDS = [f"{kind}{rank}d" for kind in ("Conv", "ConvTranspose") for rank in SIZES]


def case(name, args, shape, **options):
    label = "-".join(map(str, (name, *args, shape, *options.values()))).replace(" ", "")
    return pytest.param(name, args, shape, options, id=label)


def cases(name, args, shape, **choices):
    return [case(name, args, shape, **options) for options in grid(**choices)]


def small_input(name, *batch):
    return normal(*batch, 4, *SIZES[name[-2]])


OPTIONS = [
    *cases("Conv1d", (4, 6, 4), (2, 4, 9), padding=[2, "same"], padding_mode=MODES),
    *cases("Conv1d", (4, 6, 3), (2, 4, 9), stride=[1, 4], dilation=[1, 2], groups=[1, 2]),
    *cases("Conv3d", (2, 4, (2, 3, 1)), (2, 2, 4, 3, 5), padding=[1, "same"], padding_mode=MODES),
    case("Conv3d", (4, 6, 2), (2, 4, 7, 4, 5), stride=(3, 1, 2), dilation=(2, 2, 1), groups=2),
    case("Conv3d", (2, 2, 2), (1, 2, 1, 3, 3), padding=(2, 0, 0), dilation=(4, 1, 1)),
    *cases(
        "ConvTranspose1d", (4, 6, 3), (2, 4, 5), stride=[1, 2, 5], dilation=[1, 2], padding=[0, 3]
    ),
    case("ConvTranspose1d", (4, 6, 3), (2, 4, 5), dilation=3, output_padding=2, bias=False),
    case("ConvTranspose2d", (4, 6, (3, 2)), (2, 4, 4, 5), stride=(2, 3), output_padding=(1, 2)),
    case(
        "ConvTranspose2d",
        (4, 6, 3),
        (2, 4, 4, 5),
        stride=2,
        padding=(1, 2),
        dilation=(2, 3),
        groups=2,
    ),
    case("ConvTranspose3d", (4, 2, 3), (2, 4, 3, 2, 4), stride=(2, 1, 3), padding=1, groups=2),
    case("ConvTranspose3d", (2, 3, 2), (1, 2, 3, 2, 4), stride=3, output_padding=(2, 0, 1)),
    # One window covers all, as in a linear layer.
    case("Conv2d", (4, 3, (2, 3)), (2, 4, 2, 3)),
    case("ConvTranspose2d", (4, 3, (2, 3)), (2, 4, 1, 1), stride=2),
]
# Each reaches another way to cut the work on the CPU.
TILINGS = [
    case("Conv1d", (3, 30, 5), (2, 3, 1300), padding=2),
    case("Conv1d", (1, 13, 40), (2, 1, 2500), stride=4, padding=7),
    case("Conv1d", (2, 3, 3), (1, 2, 2200), dilation=700, padding=700),
    case("Conv1d", (70, 140, 3), (3, 70, 20), padding=1),
    case("Conv2d", (20, 17, 3), (2, 20, 12, 12), padding=1),
    case("Conv2d", (2, 5, 3), (1, 2, 4, 1100), padding=1, stride=(1, 2)),
    case("Conv3d", (25, 13, 3), (2, 25, 5, 6, 7), padding=1),
    case("Conv3d", (2, 3, 3), (1, 2, 4, 30, 40), padding=1, stride=(2, 1, 1)),
    case("ConvTranspose1d", (5, 1, 70), (2, 5, 1200), stride=8, padding=9),
    case("ConvTranspose2d", (3, 7, 4), (2, 3, 40, 70), stride=2, padding=1),
    case("ConvTranspose2d", (33, 9, 4), (5, 33, 4, 4), stride=2, padding=1),
    case("ConvTranspose2d", (17, 2, 3), (1, 17, 37, 37), padding=1),
    case("ConvTranspose3d", (2, 2, 3), (1, 2, 20, 12, 12), stride=2, output_padding=1),
    # Depthwise, with groups that fill no whole number of vectors.
    case("Conv1d", (29, 29, 31), (2, 29, 700), groups=29, padding=15),
    case("Conv1d", (19, 38, 3), (2, 19, 300), groups=19),
    case("Conv1d", (19, 19, 4), (2, 19, 30), groups=19, padding="same", dilation=3),
    *cases("Conv2d", (29, 29, 3), (1, 29, 20, 140), groups=[29], stride=[1, 2], padding=[1]),
    case("Conv2d", (20, 60, 5), (3, 20, 7, 3), groups=10, padding=(2, 6), dilation=(1, 2)),
    case("Conv3d", (9, 9, 3), (2, 9, 5, 4, 6), groups=9, stride=2, padding=1),
    case("ConvTranspose2d", (19, 38, 4), (2, 19, 9, 5), groups=19, stride=(2, 5), padding=1),
]


@pytest.mark.parametrize(("name", "args", "shape", "options"), OPTIONS + TILINGS)
def test_values_and_gradients(name, args, shape, options):
    compare(*twins(name, args, options), normal(*shape))


@pytest.mark.parametrize(("name", "args", "shape", "options"), TILINGS)
def test_float32(name, args, shape, options):
    compare(
        *twins(name, args, options, "float32"), normal(*shape).astype("float32"), tolerance=2e-3
    )


@pytest.mark.parametrize(("name", "args", "shape", "options"), OPTIONS[::2])
@without_kernels()
def test_the_composite_forms(name, args, shape, options):
    compare(*twins(name, args, options), normal(*shape))


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize(("name", "args", "shape", "options"), TILINGS)
def test_bits_do_not_depend_on_the_threads(name, args, shape, options):
    layer, x = getattr(nn, name)(*args, **options), make(normal(*shape).astype("float32"))
    gradients = grad(lambda x, w: (nn.functional_call(layer, w, x) ** 2).sum(), argnums=(0, 1))

    def results(count):
        with threads(count):
            by_x, by_weights = gradients(x, dict(layer.state_dict()))
            return [read(y).tobytes() for y in (by_x, *by_weights.values())]

    assert results(1) == results(5)


@pytest.mark.parametrize("name", KINDS)
class TestEachKind:
    def twins(self, name, dtype="float64"):
        return twins(name, (4, 6, 3), {"stride": 2, "padding": 1, "groups": 2}, dtype)

    @pytest.mark.parametrize("batch", [(), (0,)])
    def test_unbatched_and_empty(self, name, batch):
        compare(*self.twins(name), small_input(name, *batch))

    def test_strided_input(self, name):
        own, other = self.twins(name)
        x = small_input(name, 2)
        assert_close(own(xt.flip(make(x[..., ::-1].T.copy()).T, axis=-1)), other(torch.tensor(x)))

    def test_the_function(self, name):
        function = name.replace("Transpose", "_transpose").lower()
        weight, bias = (x.detach().numpy() for x in self.twins(name)[1].parameters())
        options = (2, 1, 1, 2, 1) if "Transpose" in name else (2, 1, 1, 2)
        compare(
            lambda *arrays: getattr(F, function)(*arrays, *options),
            lambda *arrays: getattr(torch.nn.functional, function)(*arrays, *options),
            *(small_input(name, 2), weight, bias),
        )

    @pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
    def test_half_types_round_once(self, name, dtype):
        half = self.twins(name, "float32")[0].to(dtype=dtype)
        single = pickle.loads(pickle.dumps(half)).to(dtype="float32")
        x, found = make(small_input(name, 2)).astype(dtype), []
        for layer in half, single:
            y = layer(x.astype(layer.weight.dtype))
            y.sum().backward()
            found.append([y.detach(), layer.weight.grad])
        for own, exact in zip(*found, strict=True):
            assert own.dtype == dtype
            bound = float(xt.finfo(dtype).eps)
            np.testing.assert_allclose(read(own.astype("float32")), read(exact), bound, 1e-5)

    def test_settings_and_starting_values(self, name):
        own, other = (getattr(library, name)(8, 64, 3, 2, groups=2) for library in (nn, torch.nn))
        for field in other.__constants__:
            assert getattr(own, field) == getattr(other, field), field
        assert own.transposed == other.transposed
        assert abs(own.weight).max().item() == pytest.approx(other.weight.abs().max().item(), 0.05)

    def test_transforms(self, name):
        own, other = self.twins(name)
        x = small_input(name, 3, 2)
        weights = {key: normal(3, *w.shape) for key, w in other.state_dict().items()}

        def results(call, func, array):
            def loss(w, x):
                return (call(w, x) ** 3).sum()

            xs, ws = array(x), {key: array(w) for key, w in weights.items()}
            first, second = ({key: w[i] for key, w in ws.items()} for i in (0, 1))
            slopes = func["grad"](loss)
            return [
                func["vmap"](call)(ws, xs),
                func["vmap"](lambda w: call(w, xs[0]))(ws),
                *func["vmap"](lambda x: slopes(first, x))(xs).values(),
                *func["jvp"](slopes, (first, xs[0]), (second, xs[1]))[1].values(),
                func["grad"](lambda x: (slopes(first, x)["weight"] ** 2).sum())(xs[0]),
            ]

        found = results(
            checkpoint(lambda w, x: nn.functional_call(own, w, x)),
            {"grad": grad, "jvp": jvp, "vmap": vmap},
            make,
        )
        expected = results(
            lambda w, x: torch.func.functional_call(other, w, x), vars(torch.func), torch.tensor
        )
        for a, b in zip(found, expected, strict=True):
            assert_close(a, b, 1e-8)

    def test_an_example_that_is_left_out_adds_no_nan(self, name):
        own, other = self.twins(name)
        x = small_input(name, 2)
        x[1] = np.nan
        own(make(x))[0].sum().backward()
        other(torch.tensor(x[:1])).sum().backward()
        assert_close(own.weight.grad, other.weight.grad)


@pytest.mark.parametrize("groups", [1, 16])
@pytest.mark.parametrize("name", ["Conv2d", "ConvTranspose2d"])
def test_an_infinity_reaches_only_its_own_windows(name, groups):
    own, other = twins(name, (16, 16, 3), {"stride": 2, "groups": groups})
    x = normal(2, 16, 7, 9)
    x[1, 3, 2, 8] = np.inf
    assert_close(own(make(x)), other(torch.tensor(x)))


@pytest.mark.parametrize(
    ("batch", "size"), [((2,), (9, 15)), ((2,), (2, 3, 10, 16)), ((), [3, 9, 17]), ((), (10, 15))]
)
def test_output_size(batch, size):
    own, other = twins("ConvTranspose2d", (4, 3, 3), {"stride": (2, 3)})
    x = normal(*batch, 4, 4, 5)
    assert_close(own(make(x), output_size=size), other(torch.tensor(x), output_size=size))


def ones(*shape):
    return xt.ones(shape, dtype=xt.float32)


REFUSALS = {
    r"conv1d: input must be \(batch, channels, length\)": lambda: nn.Conv1d(1, 1, 1)(ones(4)),
    "conv1d: a kernel.*does not fit the signal": lambda: nn.Conv1d(1, 1, 5)(ones(1, 4)),
    "Conv1d: stride must be one integer, not": lambda: nn.Conv1d(1, 1, 1, (1, 1)),
    "conv3d: weight must be.*depth": lambda: F.conv3d(ones(1, 2, 2, 2), ones(1, 1, 1, 1)),
    "conv3d: .*too small for circular": lambda: nn.Conv3d(1, 1, 1, 1, 3, padding_mode="circular")(
        ones(1, 2, 4, 4)
    ),
    "conv_transpose1d: .*has 2 channels.*needs 3": lambda: nn.ConvTranspose1d(3, 2, 1)(ones(2, 4)),
    r"conv_transpose1d: bias has shape \(3,\)": lambda: F.conv_transpose1d(
        ones(3, 4), ones(3, 2, 1), ones(3)
    ),
    "output_padding.*must be smaller": lambda: nn.ConvTranspose1d(1, 1, 3, 2, 0, 2)(ones(1, 4)),
    "leaves nothing of the result": lambda: nn.ConvTranspose1d(1, 1, 3, padding=3)(ones(1, 4)),
    r"output_size must be from \(9,\) to \(10,\)": lambda: nn.ConvTranspose1d(1, 1, 3, 2)(
        ones(1, 4), [11]
    ),
    "output_size must have 2 or 3 sizes": lambda: nn.ConvTranspose2d(1, 1, 1)(ones(1, 4, 4), [4]),
    "ConvTranspose2d: padding_mode must be": lambda: nn.ConvTranspose2d(
        1, 1, 1, padding_mode="reflect"
    ),
    "ConvTranspose3d: groups=2 must divide": lambda: nn.ConvTranspose3d(2, 3, 1, groups=2),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(ValueError, match=message):
        REFUSALS[message]()
