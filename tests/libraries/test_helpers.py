"""array-api-compat, array-api-extra and einops, which other libraries are written with."""

import array_api_compat as compat
import array_api_extra as xpx
import numpy as np
import pytest
from einops import array_api as einops

import xtensor as xt

VALUES = np.random.default_rng(0).standard_normal((4, 6))

CALLS = {
    "angle": lambda x: xpx.angle(x + 2j),
    "apply_where": lambda x: xpx.apply_where(x > 0, (x,), lambda a: a**0.5, fill_value=-1.0),
    "apply_where both": lambda x: xpx.apply_where(x > 0, (x,), lambda a: a**0.5, lambda a: -a),
    "argpartition": lambda x: x[0][xpx.argpartition(x[0], 2)[2]][None],
    "at set": lambda x: xpx.at(x)[1, ::2].set(7, copy=True),
    "at add": lambda x: xpx.at(x, x > 0).add(1, copy=True),
    "at max": lambda x: xpx.at(x)[0].max(0.5, copy=True),
    "atleast_nd": lambda x: xpx.atleast_nd(x, ndim=4),
    "cov": xpx.cov,
    "create_diagonal": lambda x: xpx.create_diagonal(x, offset=1),
    "isclose": lambda x: xpx.isclose(x, x[0], atol=0.5),
    "isin": lambda x: xpx.isin(x, x[1]),
    "kron": lambda x: xpx.kron(x, x[:2, :2]),
    "lazy_apply": lambda x: xpx.lazy_apply(np.cbrt, x, as_numpy=True),
    "nan_to_num": lambda x: xpx.nan_to_num(x + np.array([np.nan, np.inf, 0] * 2)),
    "nunique": lambda x: xpx.nunique(x > 0),
    "one_hot": lambda x: xpx.one_hot((x > 0) * 2, 3),
    "pad": lambda x: xpx.pad(x, (1, 2), constant_values=3),
    "partition": lambda x: xpx.partition(x, 2)[:, 2],
    "searchsorted": lambda x: xpx.searchsorted(np.sort(x), x[::-1]),
    "setdiff1d": lambda x: xpx.setdiff1d(x, x[0]),
    "sinc": xpx.sinc,
    "union1d": lambda x: xpx.union1d(x[0], x[:2, 0]),
    "rearrange": lambda x: einops.rearrange(x, "a (b c) -> c (b a)", c=2),
    "rearrange a list": lambda x: einops.rearrange([x, -x], "n a b -> a (n b)"),
    "repeat": lambda x: einops.repeat(x, "a b -> (a 2) b c", c=3),
    "reduce mean": lambda x: einops.reduce(x, "(a 2) (b 3) -> b a", "mean"),
    "reduce max": lambda x: einops.reduce(x, "a b -> a ()", "max"),
    "pack": lambda x: einops.pack([x, x[:, 0]], "a *")[0],
    "unpack": lambda x: einops.unpack(x, [(2, 2), (-1,)], "a *")[0],
}


@pytest.mark.parametrize("name", CALLS)
def test_results_stay_in_xtensor(name):
    result, expected = CALLS[name](xt.asarray(VALUES, copy=True)), CALLS[name](VALUES.copy())
    assert type(result) is xt.Array
    np.testing.assert_allclose(np.asarray(result), expected, rtol=1e-13, strict=True)


def test_compat_finds_the_namespace_and_the_device():
    x = xt.asarray(VALUES)
    assert compat.array_namespace(x, 1.0, None) is xt
    assert compat.array_namespace(x, api_version="2024.12") is xt
    assert compat.is_array_api_obj(x) and not compat.is_numpy_array(x)
    assert not compat.is_lazy_array(x) and compat.is_writeable_array(x)
    assert (compat.size(x), compat.device(x)) == (24, xt.Device("cpu"))
    assert compat.to_device(x, "cpu") is x
    assert xpx.default_dtype(xt) == xt.float64


def test_at_writes_in_place_and_einops_exports():
    x = xt.zeros(3)
    assert xpx.at(x)[1].set(2) is x
    assert einops.asnumpy(x).tolist() == [0, 2, 0]
