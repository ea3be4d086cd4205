"""Random arrays: Philox's published vectors, the promised streams, and the distributions.

Every test is seeded. The bounds on statistics fail about one honest seed in a million.
"""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from arrays import FLOATS, INTEGERS, Near, assert_matches, make, read, threads, wide
from philox import philox

import xtensor as xt
from xtensor import _native, random
from xtensor.random import Generator

pytestmark = pytest.mark.covers(
    *[f"random.{name}" for name in random.__all__ if name != "Generator"]
)
N = 40_000
DRAWS = {
    "uniform": lambda g, n: g.uniform(-1, 3, n),
    "normal": lambda g, n: g.normal(1, 2, n),
    "integers": lambda g, n: g.integers(-5, 1000, n),
    "bernoulli": lambda g, n: g.bernoulli(0.4, n),
    "categorical": lambda g, n: g.categorical([1, 0, 2.5, 4], n),
    "distinct": lambda g, n: g.categorical(xt.arange(2 * n), n, replace=False),
    "permutation": lambda g, n: g.permutation(n),
    "random": lambda g, n: g.random(n),
    "standard_normal": lambda g, n: g.standard_normal(n),
    "vectors": lambda g, n: g.multivariate_normal([1, -1], [[2, 1], [1, 3]], n)[:, 1],
    "singular vectors": lambda g, n: g.multivariate_normal([1, -1], [[4, 2], [2, 1]], n)[:, 1],
    "exponential": lambda g, n: g.exponential(2, n),
    "gamma": lambda g, n: g.gamma(2.5, 2, n),
    "small gamma": lambda g, n: g.gamma(0.5, 2, n),
    "beta": lambda g, n: g.beta(0.5, 3, n),
    "poisson": lambda g, n: g.poisson(3, n),
    "large poisson": lambda g, n: g.poisson(70.5, n),
    "binomial": lambda g, n: g.binomial(12, 0.7, n),
    "large binomial": lambda g, n: g.binomial(500, 0.3, n),
    "choice": lambda g, n: g.choice(1000, n),
    "weighted choice": lambda g, n: g.choice([5, 6, 7], n, p=[0.5, 0.3, 0.2]),
    "sparse choice": lambda g, n: g.choice(5 * n, n, replace=False),
    "dense choice": lambda g, n: g.choice(2 * n, n, replace=False),
}
PINNED = {
    "uniform": [2.880222440352824, 1.112896838024339, 0.8984565501557586, 2.2485298653582406],
    "normal": [0.5130918328278832, 1.8598953529233029, 1.0783292401497446, -1.0896065542510844],
    "integers": [60, 827, 228, 630],
    "bernoulli": [False, False, False, False],
    "categorical": [3, 3, 3, 3],
    "distinct": [5, 6, 3, 7],
    "permutation": [2, 1, 3, 0],
    "random": [0.970055610088206, 0.5282242095060847, 0.47461413753893966, 0.8121324663395602],
    "standard_normal": [
        -0.2434540835860584,
        0.42994767646165144,
        0.039164620074872286,
        -1.0448032771255422,
    ],
    "vectors": [-0.6437361008980871, -2.3011030909298054, -2.6147753475867774, -2.2484226142884376],
    "singular vectors": [
        -0.9194007706474158,
        -1.80521997196429,
        -1.6665430698869343,
        -1.980027501784095,
    ],
    "exponential": [
        0.0608037582803366,
        1.2764688923870453,
        1.4905062941987177,
        0.41618363247902557,
    ],
    "gamma": [3.655411036132637, 5.726301294892703, 4.449656454380327, 1.9278633997654522],
    "small gamma": [0.24514917506183864, 2.8390459938256067, 2.298577930542029, 0.4538456544521278],
    "beta": [0.065655897846601, 0.30503781756153503, 0.3116717139257957, 0.11941835171405214],
    "poisson": [7, 3, 3, 4],
    "large poisson": [79, 71, 70, 79],
    "binomial": [5, 8, 9, 7],
    "large binomial": [160, 151, 149, 160],
    "choice": [595, 672, 823, 290],
    "weighted choice": [7, 6, 5, 7],
    "sparse choice": [15, 12, 3, 10],
    "dense choice": [4, 2, 1, 7],
}
# These use functions that devices and processors may round differently.
ROUNDED = {"normal", "standard_normal", "vectors", "singular vectors"}
ROUNDED |= {"exponential", "gamma", "small gamma", "beta"}


def assert_counts(counts, chances):
    """Pearson's test, with Wilson and Hilferty's approximation of its quantile."""
    counts, expected = np.asarray(counts), np.sum(counts) * np.asarray(chances) / np.sum(chances)
    assert not counts[expected == 0].any()
    counts, expected = counts[expected > 0], expected[expected > 0]
    spread = 2 / (9 * (counts.size - 1))
    limit = (counts.size - 1) * (1 - spread + 4.8 * math.sqrt(spread)) ** 3
    assert np.sum((counts - expected) ** 2 / expected) < limit


def assert_uniform(values):
    """Kolmogorov's test, and independence of neighbours and of the two halves."""
    n = values.size
    assert abs(np.sort(values) - np.arange(n) / n).max() < 2.7 / math.sqrt(n)
    cells = np.minimum(values * 8, 7).astype(int)
    for first, second in (cells[::2], cells[1::2]), np.split(cells, 2):
        assert_counts(np.bincount(8 * first + second, minlength=64), np.ones(64))


@pytest.mark.parametrize(
    ("key", "stream", "first", "block"),
    [
        (0, 0, 0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (2**64 - 1, 2**64 - 1, 2**64 - 1, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            0x299F31D0_A4093822,
            0x03707344_13198A2E,
            0x85A308D3_243F6A88,
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_the_vectors_published_with_random123(key, stream, first, block):
    assert _native.random_bits(blocks=1, key=key, stream=stream, first=first).tolist() == [block]
    assert philox(key, stream, first, 1).tolist() == [block]


@pytest.mark.parametrize("blocks", [0, 3, 8, 21, 30_001])
def test_every_block_follows_from_its_counter(blocks):
    start = 2**63 + 5, 7, 2**32 - 2
    for count in 1, 3:
        with threads(count):
            assert_matches(
                _native.random_bits(blocks=blocks, key=start[0], stream=start[1], first=start[2]),
                philox(*start, blocks),
            )


def test_draws_follow_from_the_bits():
    g = Generator(11)
    words = [philox(11, number, 0, 3).ravel() for number in range(4)]
    assert_matches(g.uniform(size=5), (words[0].view(np.uint64)[:5] >> 11) / 2**53)
    assert_matches(g.uniform(size=9, dtype="float32"), np.float32((words[1][:9] >> 8) / 2**24))
    assert_matches(g.integers(10, size=6), (words[2].view(np.uint64) % 10).astype(int))
    assert_matches(g.bernoulli(0.25, (3, 4)), words[3].reshape(3, 4) < 2**30)
    assert g.state == (11, 4)


@pytest.mark.parametrize("name", DRAWS)
def test_the_stream_is_as_promised(name):
    expected = np.array(PINNED[name])
    assert_matches(
        DRAWS[name](Generator(2025), 4), Near(expected, expected.dtype, 8 * (name in ROUNDED), 4)
    )


@pytest.mark.parametrize("name", DRAWS)
def test_threads_and_devices_make_no_difference(name):
    with xt.defaults(device="cpu"), threads(1):
        expected = read(DRAWS[name](Generator(1), N + 1))
    with threads(3):
        found = DRAWS[name](Generator(1), N + 1)
    rounding = 8 * (name in ROUNDED and found.device != "cpu")
    assert_matches(found, Near(expected, expected.dtype, rounding, 8))


@pytest.mark.parametrize("name", DRAWS)
def test_the_shared_generator_is_one_like_any_other(name):
    random.seed(3)
    g = Generator(3)
    first, second = (read(DRAWS[name](random, 50)) for _ in range(2))
    assert_matches((DRAWS[name](g, 50), DRAWS[name](g, 50)), (first, second))
    assert (first != second).any()
    assert DRAWS[name](g, 0 if name != "distinct" else 1).size <= 1


def test_a_state_can_be_saved_and_restored():
    g = Generator()
    assert g.state != Generator().state
    g.normal(size=3)
    restored = Generator(0)
    restored.state = xt.asarray(g.state, dtype=xt.int64)
    twins = [restored, pickle.loads(pickle.dumps(g)), copy.copy(g), copy.deepcopy(g)]
    expected = read(g.uniform(size=3))
    for twin in twins:
        assert_matches(twin.uniform(size=3), expected)


def test_threads_that_share_a_generator_get_each_draw_once():
    shared, alone = Generator(4), Generator(4)
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(lambda _: shared.uniform().item(), range(200)))
    assert sorted(drawn) == sorted(alone.uniform().item() for _ in range(200))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_uniform(dtype):
    x = Generator(5).uniform(size=N, dtype=dtype)
    values = wide(read(x))
    assert x.dtype == dtype and values.min() >= 0 and values.max() < 1
    assert_uniform(values + float(ml_dtypes.finfo(dtype).eps) / 4)


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
def test_normal(dtype):
    x = Generator(6).normal(1, 2, N, dtype=dtype)
    z = (wide(read(x)) - 1) / 2
    assert x.dtype == dtype
    assert_uniform(np.vectorize(math.erfc)(z / math.sqrt(2)) / 2)
    assert_counts(np.bincount(abs(z) > 3), [0.9973, 0.0027])


def test_floats_come_as_arrays_of_their_own():
    for x in random.uniform(size=3), random.normal(size=3):
        assert _native.root(x) is x and x.is_contiguous


def test_parameters_broadcast_and_give_their_dtype():
    g, centres = Generator(7), np.array([-100, 0, 100], np.float32)
    x = g.normal(make(centres), [[0], [1]])
    assert (x.shape, x.dtype) == ((2, 3), xt.float32) and x[0].tolist() == centres.tolist()
    values = read(g.uniform(centres, centres + 2, (N, 3)))
    assert_uniform((values - centres).ravel() / 2)
    assert g.uniform().shape == g.normal().shape == g.integers(3).shape == g.bernoulli().shape == ()
    with xt.defaults(dtype=xt.float32):
        assert g.uniform().dtype == g.normal(0, [1, 2]).dtype == xt.float32


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_cover_any_range_of_any_dtype(dtype):
    g, info = Generator(8), np.iinfo(dtype)
    for low in info.min, info.max - 6:
        values = read(g.integers(low, low + 6, 3000, endpoint=True, dtype=dtype))
        assert values.dtype == dtype
        assert_counts(np.bincount((values - dtype.type(low)).astype(int)), np.ones(7))
    whole = read(g.integers(info.min, info.max + 1, 3000, dtype=dtype))
    assert_counts(np.unique(whole >> (info.bits - 3), return_counts=True)[1], np.ones(8))


def test_integers_are_unbiased_where_a_plain_remainder_is_worst():
    values = read(Generator(9).integers(3 * 2**62, size=N, dtype=xt.uint64))
    assert_counts(np.bincount((values >> 62).astype(int)), np.ones(3))


def test_bernoulli():
    g, chances = Generator(10), [0, 0.01, 0.7, 1]
    for hits in (
        [read(g.bernoulli(p, N)).sum() for p in chances],
        read(g.bernoulli(chances, (N, 4), dtype=xt.float32)).sum(0),
    ):
        assert (hits[0], hits[3]) == (0, N)
        for count, p in zip(hits[1:3], chances[1:3], strict=True):
            assert_counts([count, N - count], [p, 1 - p])


@pytest.mark.parametrize("scale", [1, 1e-320, 1e307])
def test_categorical_with_replacement(scale):
    g, weights = Generator(12), np.array([[0, 5, 1, 0, 3, 9, 0], [1, 1, 0, 2, 0, 0, 4]])
    lines = read(g.categorical(make(weights.T * scale), 5000, axis=0)).T
    for drawn, chances in [
        *zip(lines, weights, strict=True),
        (read(g.categorical(weights[0] * scale, 5000)), weights[0]),
    ]:
        assert_counts(np.bincount(drawn, minlength=7), chances)
    assert g.categorical([[0, 1], [1, 0]]).tolist() == [1, 0]
    assert g.categorical(xt.ones((0, 3)), 2).shape == (0, 2)


def test_categorical_without_replacement_draws_in_turn():
    p = np.array([0.5, 0, 0.1, 0.4])
    drawn = read(Generator(13).categorical(np.tile(p, (600, 1)), 2, replace=False))
    chances = p[:, None] * p / (1 - p[:, None]) * (1 - np.eye(4))
    assert_counts(np.bincount(drawn @ [4, 1], minlength=16), chances.ravel())


def test_permutation():
    g, rows = Generator(14), np.arange(12).reshape(3, 4)
    order = read(g.permutation(N))
    assert (np.sort(order) == np.arange(N)).all()
    assert_uniform(order / N)
    orders = [g.permutation([0, 1, 2]).tolist() for _ in range(300)]
    assert_counts(np.unique(orders, axis=0, return_counts=True)[1], np.ones(6))
    shuffled = read(g.permutation(make(rows), axis=-1))
    assert_matches(shuffled, rows[:, shuffled[0]])


def test_choice_puts_the_sample_in_place_of_the_axis():
    g, rows = Generator(15), np.arange(12).reshape(3, 4)
    drawn = read(g.choice(make(rows), (5, 2), axis=1))
    assert_matches(drawn, rows[:, drawn[0]])
    assert g.choice(rows).shape == (4,) and g.choice(5).shape == g.choice([1.5]).shape == ()
    assert g.choice(0, (0, 2)).shape == g.choice(2, (0, 2), p=[1, 0]).shape == (0, 2)
    assert sorted(g.choice(xt.asarray(4), 4, replace=False).tolist()) == [0, 1, 2, 3]
    assert_counts(np.bincount(read(g.choice(7, 7000))), np.ones(7))
    p = np.float32([0.1, 0, 0.7, 0.2])
    assert_counts(np.bincount(read(g.choice(4, 7000, p=p))), p)
    assert sorted(g.choice(4, 3, False, p).tolist()) == [0, 2, 3]


@pytest.mark.parametrize("span", [N, 4 * N, 2**63])
def test_choice_without_replacement_repeats_nothing(span):
    drawn = read(Generator(16).choice(span, N, replace=False))
    assert np.unique(drawn).size == N
    assert_uniform(drawn / float(span))


def test_shuffle_is_the_permutation_in_place():
    rows, letters = np.arange(24).reshape(4, 6), list("abcdef")
    x, order = make(rows), read(Generator(17).permutation(6))
    random.seed(17)
    assert random.shuffle(x[::2], axis=1) is None
    rows[::2] = rows[::2, order]
    assert_matches(x, rows)
    Generator(17).shuffle(letters)
    assert letters == ["abcdef"[i] for i in order]


def test_spawned_generators_are_repeatable_and_independent():
    g = Generator(2025)
    children = g.spawn(2)
    assert [child.state for child in children] == [
        (8947183788281658797, 0),
        (4872008403148140836, 0),
    ]
    assert g.state == (2025, 1) and g.spawn(0) == []
    family = [g, *children, *g.spawn(2), *children[0].spawn(3)]
    assert len({member.state[0] for member in family}) == 8
    assert_uniform(np.stack([read(member.random(N // 8)) for member in family], 1).ravel())


BAD = [
    (lambda g: Generator(-1), ValueError, "seed must be"),
    (lambda g: Generator(2**64), ValueError, "seed must be"),
    (lambda g: Generator(1.5), TypeError, "integer"),
    (lambda g: setattr(g, "state", (1, 2, 3)), ValueError, "two integers"),
    (lambda g: setattr(g, "state", (1, -2)), ValueError, "number of draws"),
    (lambda g: g.uniform(2, 1), ValueError, "above high"),
    (lambda g: g.uniform(0, [1, np.nan]), ValueError, "NaN"),
    (lambda g: g.uniform(0, np.inf), OverflowError, "overflows"),
    (lambda g: g.uniform(size=(2, -1)), ValueError, "negative extent"),
    (lambda g: g.uniform(size=(2**40, 2**40)), ValueError, "too big"),
    (lambda g: g.uniform([0, 0], size=1), ValueError, "do not broadcast"),
    (lambda g: g.uniform(dtype=xt.int32), TypeError, "real floating"),
    (lambda g: g.normal(0, [1, -1]), ValueError, "scale"),
    (lambda g: g.normal(1j), TypeError, "complex"),
    (lambda g: g.integers(3, 3), ValueError, "there is none"),
    (lambda g: g.integers(257, dtype=xt.uint8), ValueError, "out of bounds for uint8"),
    (lambda g: g.integers(3, dtype=xt.float32), TypeError, "integer"),
    (lambda g: g.bernoulli(1.5), ValueError, "from 0 to 1"),
    (lambda g: g.bernoulli([np.nan]), ValueError, "from 0 to 1"),
    (lambda g: g.categorical([1, -1]), ValueError, "negative"),
    (lambda g: g.categorical([1, np.inf]), ValueError, "not finite"),
    (lambda g: g.categorical([[1], [0]]), ValueError, "fewer positive"),
    (lambda g: g.categorical([]), ValueError, "fewer positive"),
    (lambda g: g.categorical([1, 0, 1], 3, replace=False), ValueError, "the 3 needed"),
    (lambda g: g.categorical(1.0), np.exceptions.AxisError, "categorical"),
    (lambda g: g.random(3, xt.int8), TypeError, "random: dtype"),
    (lambda g: g.standard_normal(-1), ValueError, "standard_normal: size"),
    (lambda g: g.exponential(-1), ValueError, "scale"),
    (lambda g: g.gamma(-1), ValueError, "shape"),
    (lambda g: g.gamma([1, np.inf]), ValueError, "finite"),
    (lambda g: g.gamma(1, np.nan), ValueError, "scale"),
    (lambda g: g.beta(0, 1), ValueError, "positive"),
    (lambda g: g.beta(1, [np.nan]), ValueError, "positive"),
    (lambda g: g.poisson(-1), ValueError, "lam"),
    (lambda g: g.poisson([np.nan]), ValueError, "lam"),
    (lambda g: g.poisson(1e19), ValueError, "lam"),
    (lambda g: g.binomial(-1, 0.5), ValueError, "n must be"),
    (lambda g: g.binomial(np.uint64(2**63), 0.5), ValueError, "n must be"),
    (lambda g: g.binomial(2.5, 0.5), TypeError, "integers"),
    (lambda g: g.binomial(3, [1.1]), ValueError, "p must be"),
    (lambda g: g.multivariate_normal(0, 1), ValueError, "does not fit"),
    (lambda g: g.multivariate_normal([0, 0], np.eye(3)), ValueError, "does not fit"),
    (lambda g: g.multivariate_normal([0], [[np.nan]]), ValueError, "NaN"),
    (lambda g: g.multivariate_normal([0], [[-1e-30]]), ValueError, "negative variance"),
    (lambda g: g.multivariate_normal([0, 0], [[1, 0.5], [0, 1]]), ValueError, "symmetric"),
    (lambda g: g.multivariate_normal([0, 0], [[1e-20, 2], [2, 1e20]]), ValueError, "semidefinite"),
    (lambda g: g.multivariate_normal(np.ones((2, 1)), [[1]], 3), ValueError, "broadcast"),
    (lambda g: g.choice(-1, 0), ValueError, "a must be"),
    (lambda g: g.choice(2.0), TypeError, "integer"),
    (lambda g: g.choice([]), ValueError, "fewer items"),
    (lambda g: g.choice(3, 4, replace=False), ValueError, "the 4 needed"),
    (lambda g: g.choice(3, p=[0.5, 0.5]), ValueError, "must have shape"),
    (lambda g: g.choice(2, p=[1.5, -0.5]), ValueError, "negative"),
    (lambda g: g.choice(2, p=[1, 1]), ValueError, "sum to 1"),
    (lambda g: g.choice(2, 2, False, [1, 0]), ValueError, "fewer positive"),
    (lambda g: g.choice([1], axis=1), np.exceptions.AxisError, "choice"),
    (lambda g: g.shuffle((1, 2)), TypeError, "not tuple"),
    (lambda g: g.shuffle(xt.ones(())), np.exceptions.AxisError, "shuffle"),
    (lambda g: g.shuffle(xt.broadcast_to(xt.ones(1), (3,))), ValueError, "read-only"),
    (lambda g: g.spawn(-1), ValueError, "negative"),
    (lambda g: g.permutation(-1), ValueError, "negative"),
    (lambda g: g.permutation([1], axis=1), np.exceptions.AxisError, "permutation"),
]


@pytest.mark.parametrize(("use", "error", "message"), BAD)
def test_bad_arguments_leave_the_state(use, error, message):
    g = Generator(0)
    with pytest.raises(error, match=message):
        use(g)
    assert g.state == (0, 0)
