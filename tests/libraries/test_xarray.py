"""xarray gives the same answers on xtensor's arrays as on NumPy's, and leaves them in xtensor."""

import numpy as np
import pytest
import xarray as xr

import xtensor as xt

COORDS = {"x": np.arange(6), "y": [10.0, 20, 35, 40], "label": ("x", list("abacba"))}

REDUCTIONS = ["sum", "prod", "mean", "min", "max", "std", "var", "median", "argmin", "argmax"]
REDUCTIONS += ["cumsum", "cumprod"]
CALLS = {
    "arithmetic": lambda a: (a - a.mean("x")) / a.T + np.float64(2) * a,
    "ufunc": lambda a: np.exp(a),
    "count": lambda a: a.count("x"),
    "any": lambda a: (a > 0).any("y"),
    "all": lambda a: (a > 0).all(),
    "std ddof": lambda a: a.std("x", ddof=1),
    "sum min_count": lambda a: a.sum("x", min_count=6),
    "quantile": lambda a: a.quantile([0.25, 0.5], "x"),
    "quantile keeping NaN": lambda a: a.quantile(0.3, "x", skipna=False),
    "weighted": lambda a: a.weighted(abs(a.fillna(1))).mean("x"),
    "where": lambda a: a.where(a > 0),
    "where other": lambda a: a.where(a.x > 2, -1),
    "where drop": lambda a: a.where(a.x > 2, drop=True),
    "xr.where": lambda a: xr.where(a > 0, a, a.T * 2),
    "fillna": lambda a: a.fillna(0),
    "isnull": lambda a: a.isnull(),
    "isin": lambda a: a.isin([1, 2]),
    "clip": lambda a: a.clip(0, 1),
    "round": lambda a: a.round(),
    "astype": lambda a: a.astype("float32"),
    "shift": lambda a: a.shift(x=2),
    "shift fill": lambda a: a.shift(x=-1, y=1, fill_value=0),
    "roll": lambda a: a.roll(x=2),
    "diff": lambda a: a.diff("y"),
    "pad": lambda a: a.pad(x=(1, 2), mode="edge"),
    "rolling mean": lambda a: a.rolling(x=3).mean(),
    "rolling max": lambda a: a.rolling(x=3, center=True, min_periods=1).max(),
    "rolling std": lambda a: a.rolling(x=3, y=2, min_periods=2).std(),
    "rolling construct": lambda a: a.rolling(y=2).construct("window"),
    "coarsen": lambda a: a.coarsen(y=2).mean(),
    "groupby mean": lambda a: a.groupby("label").mean(),
    "groupby sum": lambda a: a.groupby("label").sum(...),
    "groupby first": lambda a: a.groupby("label").first(),
    "groupby map": lambda a: a.groupby("label").map(lambda group: group - group.max("x")),
    "groupby arithmetic": lambda a: a.groupby("label") - a.groupby("label").mean(),
    "groupby_bins": lambda a: a.groupby_bins("y", [0, 25, 50]).max(),
    "dot": lambda a: xr.dot(a.fillna(0), a.fillna(1).rename(y="z"), dim="x"),
    "matmul": lambda a: a.fillna(0) @ a.fillna(1).T,
    "cov": lambda a: xr.cov(a, a**2, dim="x"),
    "integrate": lambda a: a.integrate("y"),
    "differentiate": lambda a: a.differentiate("y"),
    "at the maximum": lambda a: a.isel(a.argmax(...)).expand_dims(z=2),
    "argsort": lambda a: a.argsort(),
    "round to decimals": lambda a: a.round(1),
    "pointwise": lambda a: a.isel(
        x=xr.DataArray([0, 3], dims="z"), y=xr.DataArray([1, 2], dims="z")
    ),
    "isel": lambda a: a.isel(x=[4, 1], y=slice(1, None)),
    "sel": lambda a: a.sel(y=20),
    "reindex": lambda a: a.reindex(y=[20, 25]),
    "sortby": lambda a: a.sortby("label"),
    "concat": lambda a: xr.concat([a, a * 2], "z"),
    "stack": lambda a: a.stack(z=("y", "x")),
    "broadcast": lambda a: a.expand_dims(z=2),
    "dataset": lambda a: xr.Dataset({"a": a, "b": a * 2}).mean("x").to_dataarray(),
}


def values(dtype):
    data = (np.random.default_rng(0).standard_normal((6, 4)) * 3).astype(dtype)
    if data.dtype.kind == "f":
        data[1, 2] = data[4, 0] = np.nan
    return data


def check(call, dtype):
    data = values(dtype)
    result = call(xr.DataArray(xt.asarray(data, copy=True), COORDS, ("x", "y")))
    with np.errstate(all="ignore"):
        expected = call(xr.DataArray(data, COORDS, ("x", "y")))
    assert type(result.data) is xt.Array
    assert result.dtype == expected.dtype
    xr.testing.assert_allclose(result.as_numpy(), expected, rtol=1e-12)


@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize("skipna", [None, False])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions(name, skipna, dtype):
    for dim in ("x", "y") if name.startswith("arg") else ("x", "y", ...):
        check(lambda a, dim=dim: getattr(a, name)(dim, skipna=skipna), dtype)


@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize("name", CALLS)
def test_calls(name, dtype):
    check(CALLS[name], dtype)


@pytest.mark.parametrize("name", ["dot", "matmul"])
def test_products_without_opt_einsum(name):
    with xr.set_options(use_opt_einsum=False):
        check(CALLS[name], "float64")


def test_writes_reach_the_array_and_it_prints():
    x = xt.zeros((6, 4))
    a = xr.DataArray(x, COORDS, ("x", "y"))
    a.loc[2, 20] = 5
    a += 1
    assert a.data is x and x[2].tolist() == [1, 6, 1, 1]
    assert "Array(" in repr(a)


@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize("skipna", [None, False])
@pytest.mark.parametrize("name", ["idxmax", "idxmin"])
def test_the_coordinates_of_extremes(name, skipna, dtype):
    data = values(dtype)
    arrays = [xr.DataArray(x, COORDS, ("x", "y")) for x in (xt.asarray(data, copy=True), data)]
    for part in (lambda a: a), (lambda a: a[1]), (lambda a: a.expand_dims(z=2)):
        found, expected = (getattr(part(a), name)("y", skipna=skipna) for a in arrays)
        xr.testing.assert_identical(found.as_numpy(), expected)


def test_the_time_of_a_maximum():
    days = np.arange("2020-01-01", "2020-01-04", dtype="datetime64[D]")
    assert xr.DataArray(xt.asarray([1, 3, 2]), {"time": days}).idxmax() == days[1]


def test_assignment_by_two_lists_sets_a_block():
    d = xr.DataArray(xt.zeros((3, 3)))
    d[[0, 1], [1, 2]] = 1
    assert d.data.tolist() == [[0, 1, 1], [0, 1, 1], [0, 0, 0]]
