"""What the cases of reductions, quantiles and histograms cannot show."""

import numpy as np
import pytest

import xtensor as xt
import xtensor.numpy as xnp

NAN = float("nan")


@pytest.mark.parametrize(
    ("match", "call"),
    [
        ("Mean of empty slice", lambda: xnp.mean([])),
        ("Mean of empty slice", lambda: xnp.mean([1.0], where=False)),
        ("Mean of empty slice", lambda: xnp.median([])),
        ("Mean of empty slice", lambda: xnp.nanmean([NAN])),
        ("Degrees of freedom", lambda: xnp.var([1.0], ddof=1)),
        ("Degrees of freedom", lambda: xnp.nanstd([1.0, NAN], ddof=1)),
        ("Degrees of freedom", lambda: xnp.cov([1.0])),
        ("All-NaN slice", lambda: xnp.nanmax([NAN])),
        ("All-NaN slice", lambda: xnp.nanpercentile([NAN], 30)),
    ],
)
def test_too_few_elements_give_nan_and_a_warning(on_the_cpu, match, call):
    with pytest.warns(RuntimeWarning, match=match) as caught:
        assert np.isnan(call().item())
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (ValueError, "zero-size array", lambda: xnp.max([])),
        (ValueError, "'initial'", lambda: xnp.min([1], where=[True])),
        (ValueError, "empty sequence", lambda: xnp.argmax([])),
        (ValueError, "All-NaN", lambda: xnp.nanargmin([NAN])),
        (ValueError, "simultaneously", lambda: xnp.std([1], ddof=1, correction=1)),
        (ZeroDivisionError, "sum to zero", lambda: xnp.average([1, 2], weights=[1, -1])),
        (ValueError, "range", lambda: xnp.percentile([1], 101)),
        (ValueError, "valid method", lambda: xnp.quantile([1], 0.5, method="cubic")),
        (ValueError, "supports weights", lambda: xnp.quantile([1], 0.5, weights=[1])),
        (IndexError, "no elements", lambda: xnp.quantile([], 0.5)),
        (ValueError, "not finite", lambda: xnp.histogram([NAN])),
        (ValueError, "monotonically", lambda: xnp.histogram([1], [2, 1])),
        (ValueError, "Too many bins", lambda: xnp.histogram([1, 1 + 3e-16], 9)),
        (ValueError, "monotonically", lambda: xnp.digitize([1], [0, 2, 1])),
        (RuntimeError, "fweights", lambda: xnp.cov([1, 2], fweights=[1])),
    ],
)
def test_errors(error, match, call):
    with pytest.raises(error, match=match):
        call()


@pytest.mark.parametrize("name", ["sum", "mean", "std", "nanmax", "nanvar", "median"])
def test_the_result_is_the_very_output(name):
    out = xt.zeros(3)
    assert getattr(xnp, name)(xt.ones((2, 3)), 0, out=out) is out


@pytest.mark.parametrize("size", [1e308, 1e-300])
def test_skipping_nan_loses_no_range(size):
    x = xt.asarray([size, NAN, 1.5 * size])
    assert (xnp.nanmean(x) / size).item() == pytest.approx(1.25)
    assert (xnp.nanstd(x) / size).item() == pytest.approx(0.25)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_values_at_and_beside_the_edges_of_many_bins(dtype):
    edges = np.histogram_bin_edges(np.zeros(1, dtype), 37, (-0.3, 0.7))
    near = [edges, np.nextafter(edges, 9), np.nextafter(edges, -9), [NAN, np.inf, -np.inf]]
    a = np.tile(np.concatenate(near).astype(dtype), 40)
    expected = [40 * 3] * 37
    expected[-1] += 40
    x = xt.asarray(a)
    assert xnp.histogram(x, 37, (-0.3, 0.7))[0].tolist() == expected
    uneven = edges[[0, 1, 2, -1]]
    assert xnp.histogram(x, uneven)[0].tolist() == [*expected[:2], sum(expected[2:])]


def test_a_quantile_has_numpys_last_bit():
    a, q = np.random.default_rng(0).normal(size=(2, 50))
    for method in "linear", "hazen", "median_unbiased":
        found = xnp.quantile(xt.asarray(a), q % 1, method=method)
        assert found.tolist() == np.quantile(a, q % 1, method=method).tolist()


def test_bins_of_another_library_take_the_whole_call():
    class Bins:
        def __array_function__(self, function, types, args, options):
            return function

    assert xnp.histogram2d([1, 2], [1, 2], bins=Bins()) is np.histogram2d


@pytest.mark.parametrize("dtype", [np.float16, float, complex])
@pytest.mark.parametrize("where", [True, [True, False]])
def test_a_sum_from_negative_zero_keeps_the_sign(dtype, where):
    a = np.array([[-0.0, -0.0], [-0.0, 0.0], [1, -1], [-1, -2]], dtype)
    options = {"axis": 1, "initial": -np.dtype(dtype).type(0), "where": where}
    assert repr(xnp.sum(xt.asarray(a), **options).tolist()) == repr(a.sum(**options).tolist())
