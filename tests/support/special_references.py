"""The special functions in mpmath, and where to try each."""

from dataclasses import dataclass

import mpmath as mp
import numpy as np


def between(low, high):
    return lambda rng, count: rng.uniform(low, high, count)


def sizes(low, high, sign=1):
    """Spread evenly over these powers of ten."""
    return lambda rng, count: sign * 10 ** rng.uniform(low, high, count)


def whole(low, high):
    return lambda rng, count: rng.integers(low, high, count).astype(float)


@dataclass
class Special:
    """Each region has a way to draw each argument. The error may be `ulps` of the result's size
    plus `floor`. In a `steep` function that grows with the logarithm of a tiny or huge result.
    """

    exact: object
    regions: list
    ulps: float = 4
    floor: float = 0
    steep: bool = False

    def arguments(self, dtype, count=12):
        rng = np.random.default_rng(0)
        regions = [region if isinstance(region, tuple) else (region,) for region in self.regions]
        drawn = np.hstack([[draw(rng, count) for draw in region] for region in regions])
        with np.errstate(all="ignore"):
            drawn = drawn.astype(dtype)
        return list(drawn[:, (np.isfinite(drawn) & (drawn != 0)).all(axis=0)])


def evaluated(function, *arrays):
    """A function of mpmath on arrays, rounded to double precision."""
    kind = complex if any(map(np.iscomplexobj, arrays)) else float
    with mp.workdps(40):
        each = np.vectorize(lambda *x: kind(function(*[mp.mpmathify(kind(v)) for v in x])), [kind])
        return each(*arrays)


def _log_beta(a, b):
    return (mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)).real


def _beta_tail(a, b, x):
    """By the hypergeometric series of positive terms, which near 1 would converge too slowly."""
    if x > 0.95:
        with mp.extradps(30):
            return 1 - _beta_tail(b, a, 1 - x)
    total, term, n = 0, mp.mpf(1), 0
    while term > mp.eps * total:
        total, term, n = total + term, term * x * (a + b + n) / (a + 1 + n), n + 1
    return x**a * (1 - x) ** b / a * mp.exp(-_log_beta(a, b)) * total


def _student(df, t):
    tail = _beta_tail(df / 2, mp.mpf(0.5), df / (df + t * t)) / 2
    return tail if t < 0 else 1 - tail


def _quantile(cdf, p):
    """Of a symmetric distribution, by bisection and secants in the logarithm of its size."""
    if p == 0.5:
        return 0

    def excess(size):
        return mp.log(cdf(-mp.exp(size)) / min(p, 1 - p))

    low, high = mp.mpf(-50), mp.mpf(5 if cdf is mp.ncdf else 750)
    for _ in range(15):
        middle = (low + high) / 2
        low, high = (middle, high) if excess(middle) > 0 else (low, middle)
    return mp.sign(p - 0.5) * mp.exp(mp.findroot(excess, (low, high), tol=1e-22))


def _hurwitz(s, q):
    """mpmath's error is absolute."""
    with mp.extradps(int(s * max(0, mp.log10(abs(q))))):
        return mp.zeta(s, q)


def _log_ndtr(x):
    tail = mp.erfc((x if x.real > 0 else -x) / mp.sqrt(2)) / 2
    return mp.log1p(-tail) if x.real > 0 else mp.log(tail)


def _lower_gamma(a, x):
    return x**a * mp.exp(-x) * mp.rgamma(a + 1) * mp.hyp1f1(1, a + 1, x, maxterms=10**5)


def _upper_gamma(a, x):
    with mp.extradps(int(min(x, 800) / 2)):
        return 1 - _lower_gamma(a, x)


def _bessels(n):
    positive = [sizes(-300, 0), between(0, 4), between(4, 20), sizes(1.3, 2.84)]
    every, far = [*positive, between(-20, 0)], sizes(3, 20)
    return {
        f"i{n}": Special(lambda x: mp.besseli(n, x), [*every, between(705, 713)]),
        f"i{n}e": Special(lambda x: mp.besseli(n, x) * mp.exp(-abs(x)), [*every, far]),
        f"k{n}": Special(lambda x: mp.besselk(n, x), positive),
        f"k{n}e": Special(lambda x: mp.besselk(n, x) * mp.exp(x), [*positive, far]),
        f"j{n}": Special(lambda x: mp.besselj(n, x), [*every, far], floor=0.5),
        f"y{n}": Special(lambda x: mp.bessely(n, x), [*positive, far], floor=0.5),
    }


_UNIT, _SMALL, _WIDE = between(0, 1), between(-3, 3), sizes(-300, 300)
_POWERS = [(sizes(-3, 3), _SMALL), (sizes(-3, 3), sizes(-20, -1, -1))]
_TRANSFORMED = [(between(-0.9, 5), _UNIT), (_SMALL, sizes(-20, -1)), (sizes(290, 305), sizes(2, 9))]
_DEGREES = [between(-400, 400), sizes(-20, 1), sizes(3, 6), between(-90.01, -89.99)]
_GAMMA_POINTS = [
    (sizes(-12, 0), sizes(-10, 1)),
    (between(0, 3), between(0, 5)),
    (between(0, 30), between(0, 50)),
    (between(80, 200), between(50, 280)),
    (between(1e4, 1.02e4), between(0.97e4, 1.06e4)),
]
_BETA_POINTS = [
    (sizes(-10, 0), sizes(-10, 2), _UNIT),
    (between(0, 3), between(0, 3), sizes(-8, 0)),
    (between(0, 40), between(0, 40), _UNIT),
    (between(100, 300), between(100, 300), between(0.3, 0.7)),
    (between(3000, 3100), between(1000, 1050), between(0.72, 0.78)),
    (sizes(-2, 1), sizes(8, 9), sizes(-10, -8)),
]
SPECIALS = {
    "entr": Special(lambda x: -x * mp.log(x), [_UNIT, _WIDE]),
    "rel_entr": Special(
        lambda x, y: x * mp.log(x / y), [(_WIDE, _WIDE), (between(1, 1.001), between(1, 1.001))]
    ),
    "kl_div": Special(lambda x, y: x * mp.log(x / y) - x + y, [(_UNIT, _UNIT)], floor=0.5),
    "xlogy": Special(lambda x, y: x * mp.log(y), [(_SMALL, _WIDE), (_SMALL, _UNIT)]),
    "xlog1py": Special(lambda x, y: x * mp.log1p(y), [(_SMALL, _WIDE), (_SMALL, between(-1, 1))]),
    "logit": Special(lambda p: mp.log(p / (1 - p)), [_UNIT, sizes(-300, 0), between(0.499, 0.501)]),
    "log_expit": Special(lambda x: -mp.log1p(mp.exp(-x)), [_SMALL, between(-800, 800)]),
    "huber": Special(
        lambda d, r: r * r / 2 if abs(r) < d else d * (abs(r) - d / 2), [(between(0, 3), _SMALL)]
    ),
    "pseudo_huber": Special(
        lambda d, r: r * r / (1 + mp.hypot(1, r / d)), [(_UNIT, _SMALL), (_UNIT, _WIDE)]
    ),
    "cbrt": Special(lambda x: mp.sign(x) * mp.cbrt(abs(x)), [_SMALL, _WIDE], 1),
    "exp2": Special(lambda x: 2**x, [_SMALL, between(-1080, 1023)], 2),
    "exp10": Special(lambda x: 10**x, [_SMALL, between(-320, 308)], 2),
    "exprel": Special(
        lambda x: mp.expm1(x) / x if x else 1, [_SMALL, sizes(-300, 0), between(700, 716)]
    ),
    "boxcox": Special(lambda x, p: mp.powm1(x, p) / p, _POWERS, steep=True),
    "boxcox1p": Special(lambda x, p: mp.expm1(p * mp.log1p(x)) / p, _POWERS, steep=True),
    "inv_boxcox": Special(lambda y, p: mp.exp(mp.log1p(p * y) / p), _TRANSFORMED, steep=True),
    "inv_boxcox1p": Special(lambda y, p: mp.expm1(mp.log1p(p * y) / p), _TRANSFORMED, steep=True),
    "sinc": Special(mp.sincpi, [_SMALL, sizes(-20, 12)]),
    "cosm1": Special(lambda x: -2 * mp.sin(x / 2) ** 2, [_SMALL, sizes(-100, 3)], 6),
    "sindg": Special(lambda x: mp.sinpi(x / 180), _DEGREES),
    "cosdg": Special(lambda x: mp.cospi(x / 180), _DEGREES),
    "tandg": Special(lambda x: mp.tan(mp.radians(x)), _DEGREES, 6),
    "radian": Special(lambda d, m, s: mp.radians(d + m / 60 + s / 3600), [(between(0, 60),) * 3]),
    "erfcx": Special(lambda x: mp.exp(x * x) * mp.erfc(x), [_SMALL, between(-26, 30), sizes(0, 8)]),
    "erfinv": Special(mp.erfinv, [between(-1, 1), between(0.9999, 1), sizes(-300, 0)]),
    "log_ndtr": Special(_log_ndtr, [_SMALL, between(-50, 39), sizes(0, 8, -1)]),
    "ndtri": Special(lambda p: _quantile(mp.ncdf, p), [_UNIT, sizes(-12, -1), sizes(-320, -12)]),
    "gamma": Special(mp.gamma, [_SMALL, between(-32, 32), between(-185, 171), sizes(-300, 0)], 6),
    "digamma": Special(mp.digamma, [between(0, 12), between(1.46, 1.463), _WIDE]),
    "polygamma": Special(
        lambda n, x: (-1) ** (n + 1) * mp.factorial(n) * _hurwitz(n + 1, x) if n else mp.digamma(x),
        [(whole(1, 30), sizes(-2, 3)), (lambda rng, n: 2 * whole(0, 3)(rng, n) + 1, _SMALL)],
        8,
    ),
    "betaln": Special(
        _log_beta, [(sizes(-10, 12),) * 2, (between(0, 40),) * 2, (_SMALL, sizes(1, 9))], 8, 1
    ),
    "zeta": Special(_hurwitz, [(between(1, 1.01), sizes(-3, 3)), (between(1, 40), sizes(-1, 2))]),
    "gammainc": Special(_lower_gamma, _GAMMA_POINTS, 16, steep=True),
    "gammaincc": Special(_upper_gamma, _GAMMA_POINTS, 16, steep=True),
    "chdtr": Special(lambda v, x: _lower_gamma(v / 2, x / 2), _GAMMA_POINTS[1:3], 16, steep=True),
    "chdtrc": Special(lambda v, x: _upper_gamma(v / 2, x / 2), _GAMMA_POINTS[1:3], 16, steep=True),
    "betainc": Special(_beta_tail, _BETA_POINTS, 32, steep=True),
    "betaincc": Special(lambda a, b, x: _beta_tail(b, a, 1 - x), _BETA_POINTS, 32, steep=True),
    "stdtr": Special(
        _student, [(sizes(-2, 6), between(-9, 9)), (_UNIT, sizes(0, 200, -1))], 32, steep=True
    ),
    "stdtrit": Special(
        lambda df, p: _quantile(lambda t: _student(df, t), p),
        [(sizes(0, 2), _UNIT), (between(1, 9), sizes(-200, -2))],
        32,
        steep=True,
    ),
    **_bessels(0),
    **_bessels(1),
}
# The rows of the op table that have no public function of their name.
INNER = {
    "riemann_zeta": mp.zeta,
    "gamma_density": lambda a, x: x ** (a - 1) * mp.exp(-x) * mp.rgamma(a),
    "beta_density": lambda a, b, x: x ** (a - 1) * (1 - x) ** (b - 1) * mp.exp(-_log_beta(a, b)),
}
