"""One call of every function that computes from an array, for tests of the call path."""

import inspect

from special_references import SPECIALS

import xtensor as xt
from xtensor import fft, linalg, random, special

# These read no element of an array.
WITHOUT_DATA = {
    *("arange", "empty", "eye", "linspace", "ones", "zeros", "fftfreq", "rfftfreq"),
    *("empty_like", "ones_like", "zeros_like", "full_like", "broadcast_shapes", "from_dlpack"),
    *("can_cast", "finfo", "iinfo", "isdtype", "result_type", "__array_namespace_info__"),
    *("defaults", "set_defaults", "get_num_threads", "set_num_threads", "show_config"),
    *("logspace", "frombuffer", "shares_memory"),
    *("empty_cache", "memory_stats", "set_cache_limit"),
}


def matrix(device=None):
    """Symmetric and positive definite, so that every function takes it."""
    return xt.asarray([[4.0, 1.0, 0.5], [1.0, 3.0, 0.0], [0.5, 0.0, 2.0]], device=device)


def _whole(x):
    return xt.astype(x, xt.int64)


def _copied(x):
    result = xt.empty_like(x)
    xt.copyto(result, x[0])
    return result


def _put(x):
    result = xt.zeros_like(x)
    xt.put_along_axis(result, [[2], [0], [1]], x[:, :1])
    return result


_SPECIAL = {
    "asarray": lambda x: xt.asarray([x, x]),
    "ascontiguousarray": lambda x: xt.ascontiguousarray(x.T),
    "astype": _whole,
    "broadcast_arrays": lambda x: xt.broadcast_arrays(x, x[0]),
    "broadcast_to": lambda x: xt.broadcast_to(x, (2, 3, 3)),
    "clip": lambda x: xt.clip(x, 1, 2),
    "concat": lambda x: xt.concat([x, x]),
    "cumulative_prod": lambda x: xt.cumulative_prod(x, axis=0, include_initial=True),
    "cumulative_sum": lambda x: xt.cumulative_sum(x, axis=1),
    "full": lambda x: xt.full((2,), x[0, 0]),
    "imag": lambda x: xt.imag(x * 1j),
    "eigh": lambda x: tuple(map(abs, linalg.eigh(x))),  # the signs of the vectors are free
    "matrix_power": lambda x: linalg.matrix_power(x, -3),
    "meshgrid": lambda x: xt.meshgrid(x[0], x[1]),
    "moveaxis": lambda x: xt.moveaxis(x, 0, 1),
    "outer": lambda x: linalg.outer(x[0], x[1]),
    "permute_dims": lambda x: xt.permute_dims(x, (1, 0)),
    "repeat": lambda x: xt.repeat(x, [1, 0, 2], axis=0),
    "reshape": lambda x: xt.reshape(x.T, (9,)),
    "roll": lambda x: xt.roll(x, 1),
    "searchsorted": lambda x: xt.searchsorted(x[0, ::-1], x),
    "stack": lambda x: xt.stack([x, x]),
    "take": lambda x: xt.take(x, [2, 0], axis=1),
    "take_along_axis": lambda x: xt.take_along_axis(x, xt.argsort(x)),
    "tile": lambda x: xt.tile(x, (2, 1)),
    "top_k": lambda x: xt.top_k(x, 2),
    "where": lambda x: xt.where(x > 1, x, 0),
    "x[mask]": lambda x: x[x > 1],
    "x[positions]": lambda x: x[[0, 1], None, [2, 0]],
    "allclose": lambda x: xt.isclose(x, xt.allclose(x, x)),
    "array_split": lambda x: xt.array_split(x, 2),
    "copyto": _copied,
    "einsum": lambda x: xt.einsum("ii,ij,kj->k", x, x, x),
    "hstack": lambda x: xt.hstack([x, x]),
    "pad": lambda x: xt.pad(xt.pad(x, 1, "reflect"), (0, 1)),
    "quantile": lambda x: xt.quantile(x, [0.3, 0.9], axis=1),
    "split": lambda x: xt.split(x, [1]),
    "swapaxes": lambda x: xt.swapaxes(x, 0, 1),
    "vstack": lambda x: xt.vstack([x, x[0]]),
    "as_strided": lambda x: xt.as_strided(
        x, (2, 2), (x.itemsize, 2 * x.itemsize), offset=x.itemsize
    ),
    "bincount": lambda x: xt.bincount(_whole(x[0]), weights=x[1]),
    "cumulative_max": lambda x: xt.cumulative_max(x, axis=0, return_indices=True),
    "cumulative_min": lambda x: xt.cumulative_min(x, axis=1),
    "index_add": lambda x: xt.index_add(x, [2, 0, 2], x, alpha=2),
    "put_along_axis": _put,
    "scatter_reduce": lambda x: xt.scatter_reduce(x, [[1, 1, 0]], x, "mean", include_self=False),
    "view": lambda x: x.view(xt.int32),
    "weighted logsumexp": lambda x: special.logsumexp(x, 1, b=x - 1, return_sign=True),
    "multigammaln": lambda x: special.multigammaln(x + 1, 2),
    "bernoulli": lambda x: random.Generator(0).bernoulli(x / 4),
    "categorical": lambda x: random.Generator(0).categorical(x, 5),
    "categorical, distinct": lambda x: random.Generator(0).categorical(x, 2, replace=False),
    "norm of order 3": lambda x: xt.linalg.vector_norm(x, axis=0, ord=3),
    "normal": lambda x: random.Generator(0).normal(x, x[0]),
    "permutation": lambda x: random.Generator(0).permutation(x),
    "uniform": lambda x: random.Generator(0).uniform(-1, x),
    "complex @": lambda x: (x * 1j) @ x,
}


def _plain(name, function):
    """Passes the array for each required argument."""
    count = sum(p.default is p.empty for p in inspect.signature(function).parameters.values())
    if name in SPECIALS:  # in every domain, and after constant shapes or orders
        shapes = [2] * (count - 1 + (name == "zeta"))
        return lambda x: function(*shapes, (x + 1) / 6)
    return lambda x: function(*[_whole(x) if name.startswith("bitwise") else x] * count)


CALLS = {
    name: _plain(name, function)
    for module in (xt, linalg, fft, special)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if name in module.__all__ and name not in WITHOUT_DATA and name != "psi"  # which is digamma
} | _SPECIAL

RANDOM = {"bernoulli", "categorical", "categorical, distinct", "normal", "permutation", "uniform"}
SHAPED_BY_VALUES = {"bincount", "nonzero", "x[mask]"} | {name for name in CALLS if "unique" in name}
