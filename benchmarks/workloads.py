"""SciPy and scikit-learn calls, which run unchanged on the arrays of each library."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import fft, integrate, signal, special, stats
from scipy.optimize.elementwise import find_root
from scipy.spatial.transform import Rotation
from sklearn import config_context, metrics
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

Array = Any


def logsumexp(xp: ModuleType, x: Array) -> Array:
    return special.logsumexp(x, axis=1)


def zscore(xp: ModuleType, x: Array) -> Array:
    return stats.zscore(x, axis=0)


def t_test(xp: ModuleType, x: Array, y: Array) -> Array:
    return stats.ttest_ind(x, y, axis=1).pvalue


def pearsonr(xp: ModuleType, x: Array, y: Array) -> Array:
    return stats.pearsonr(x, y, axis=1).statistic


def simpson(xp: ModuleType, y: Array) -> Array:
    return integrate.cumulative_simpson(y, dx=0.1, axis=1)


def tanhsinh(xp: ModuleType, rate: Array) -> Array:
    limits = xp.zeros_like(rate), xp.full_like(rate, 3)
    return integrate.tanhsinh(lambda t, k: xp.exp(-k * t * t), *limits, args=(rate,)).integral


def kepler(xp: ModuleType, anomaly: Array) -> Array:
    bracket = anomaly - 1, anomaly + 1
    return find_root(lambda x, m: x - 0.5 * xp.sin(x) - m, bracket, args=(anomaly,)).x


def spectrum(xp: ModuleType, x: Array) -> Array:
    return xp.abs(fft.rfft(x, axis=1))


def fftconvolve(xp: ModuleType, image: Array, kernel: Array) -> Array:
    return signal.fftconvolve(image, kernel, mode="same")


def rotate(xp: ModuleType, turns: Array, points: Array) -> Array:
    return Rotation.from_rotvec(turns).apply(points)


def _dispatch(xp: ModuleType) -> Any:
    """NumPy is timed as its users run it, with no dispatch."""
    return config_context(array_api_dispatch=xp is not np)


def _classes(xp: ModuleType, x: Array, noise: Array) -> Array:
    return xp.asarray(x[:, 0] + x[:, 1] + noise > 0, dtype=xp.int64)


def standard_scaler(xp: ModuleType, x: Array) -> Array:
    with _dispatch(xp):
        return StandardScaler().fit_transform(x)


def pca(xp: ModuleType, x: Array) -> Array:
    with _dispatch(xp):
        return PCA(10, svd_solver="covariance_eigh").fit_transform(x)


def ridge(xp: ModuleType, x: Array, y: Array) -> Array:
    with _dispatch(xp):
        return Ridge(solver="svd").fit(x, y).predict(x)


def logistic_regression(xp: ModuleType, x: Array, noise: Array) -> Array:
    with _dispatch(xp):
        return LogisticRegression().fit(x, _classes(xp, x, noise)).predict_proba(x)


def discriminant(xp: ModuleType, x: Array, noise: Array) -> Array:
    with _dispatch(xp):
        return LinearDiscriminantAnalysis().fit(x, _classes(xp, x, noise)).predict_proba(x)


def naive_bayes(xp: ModuleType, x: Array, noise: Array) -> Array:
    with _dispatch(xp):
        return GaussianNB().fit(x, _classes(xp, x, noise)).predict_proba(x)


def rbf_kernel(xp: ModuleType, x: Array, y: Array) -> Array:
    with _dispatch(xp):
        return metrics.pairwise.rbf_kernel(x, y)


def r2_score(xp: ModuleType, truth: Array, guess: Array) -> Array:
    with _dispatch(xp):
        return metrics.r2_score(truth, guess, multioutput="raw_values")
