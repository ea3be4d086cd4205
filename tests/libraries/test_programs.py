"""Under `python -m xtensor`, a program that uses other libraries prints what it does with NumPy."""

import subprocess
import sys

import pytest
from printed import assert_prints_the_same

PRELUDE = """
import numpy as np, pandas as pd, xarray as xr
X = np.random.default_rng(0).random((6, 3))
mask, labels = X[:, 0] > 0.5, np.arange(6) % 2
frame = pd.DataFrame(X, columns=list("abc"))
"""
SNIPPETS = {
    "masks": """
print(frame[mask], frame.iloc[mask], frame.loc[mask, "b"], frame.a[mask])
print(frame.iloc[lambda f: mask])
frame.loc[mask, "a"] = X[mask, 1]
print(frame.where(X > 0.5), frame.iloc[np.argsort(X[:, 2]), np.array([True, False, True])])
""",
    "groups": """
print(frame.groupby(labels).mean(), frame.groupby([labels, mask]).size(), pd.cut(X[:, 0], 2))
print(frame.groupby(labels).a.apply(lambda s: np.std(np.array(s))), frame.apply(np.mean))
""",
    "a column of scalars": """
made = pd.DataFrame({"m": [row.mean() for row in X], "k": [np.argmax(row) for row in X]})
made["first"] = X[0, 0]
print(made, made.dtypes, pd.DataFrame([{"x": X[0, 0]}]).describe(), pd.Series(list(X[0])).dtype)
""",
    "arrays and scalars that pandas finds on its own": """
class Table(pd.DataFrame): pass
records = [{"i": i, "v": X[0]} for i in range(100)]
print(pd.DataFrame(zip(labels, X[:, 0])).dtypes, pd.Series(list(X)).apply(np.mean), Table(X)[mask])
print(pd.DataFrame(records).explode("v").infer_objects().dtypes, *map(frame.__getitem__, [mask]))
print(frame.groupby(labels).a.apply(np.nan_to_num), pd.DataFrame((row for row in X)))
""",
    "operators": """
print(frame + X, X * frame, frame.a - X[:, 1], X[:, 1] < frame.a, mask & (frame.b > 0.2))
print(frame @ X[0], X.T @ frame, frame == X, (frame.b > 0.2) | mask)
print(np.log(frame.a), np.mean(frame.a))
frame.a += X[:, 2]; frame /= X[0]; X[:, 0] -= frame.b; print(frame, X)
""",
    "xarray": """
d = xr.DataArray(np.zeros((3, 3)), dims=("x", "y"))
d[[0, 1], [1, 2]] = 1
print(d, d + X[:3], X[:3] * d)
""",
    "SciPy": """
from scipy import integrate, interpolate, linalg, ndimage, optimize, sparse, stats
from scipy.sparse.linalg import splu
A = sparse.csr_array(X)
A.data = np.exp(A.data)
print(A[mask].toarray(), A @ X[0], X.T @ A)
print(stats.norm.rvs(size=2, random_state=np.random.default_rng(1)))
print(integrate.solve_ivp(lambda t, y: -np.sin(y), (0, 1), X[0]).y[:, -1].round(8))
print(optimize.curve_fit(lambda x, a, b: a * np.exp(b * x), X[:, 0], X[:, 1])[0].round(4))
out = np.zeros_like(X); ndimage.uniform_filter(X, 2, output=out); print(out)
b = X[0].copy(); linalg.lapack.dgesv(X[:3], b); print(b, splu(sparse.csc_array(X[:3])).solve(b))
print(interpolate.RBFInterpolator(X[:, :2], X[:, 2])(X[:2, 1:]))
""",
    "scikit-learn and Matplotlib": """
from matplotlib.figure import Figure
from sklearn import linear_model, metrics
model = linear_model.LogisticRegression().fit(X, labels)
print(metrics.roc_auc_score(labels, model.predict_proba(X)[:, 1]), Figure().gca().hist(X, 3)[0])
""",
}
SEPARATOR = "\n----\n"


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    script = tmp_path_factory.mktemp("programs") / "program.py"
    script.write_text("".join(f"{PRELUDE}{s}print(end={SEPARATOR!r})" for s in SNIPPETS.values()))
    commands = [[sys.executable, *runner, script] for runner in (["-m", "xtensor"], [])]
    texts = [subprocess.check_output(command, text=True).split(SEPARATOR) for command in commands]
    return dict(zip(SNIPPETS, zip(*texts, strict=True), strict=False))


@pytest.mark.parametrize("name", SNIPPETS)
def test_it_prints_the_same(name, printed):
    assert_prints_the_same(*printed[name])
