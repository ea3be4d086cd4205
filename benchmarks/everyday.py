"""The everyday group: single calls from the whole surface, beside NumPy alone.

In a call, `np` is `xtensor.numpy` and `xp` is `xtensor`, and for the peer both are NumPy. After a
`|` comes NumPy's spelling, where that is another. `_inputs` has the other names.
"""

import ast
import re
from collections.abc import Iterator
from string import ascii_lowercase

import numpy as np

from benchmarks.row import Input, Row

# Elements of a vector, and the side of a matrix.
SIZES = {"small": (100, 10), "large": (10**6, 1000)}

BOTH_SIZES = """
np.zeros(size); np.ones(size); np.empty_like(v).shape; np.full(size, 2.5); np.zeros_like(M)
np.arange(size); np.arange(0.0, size, 0.5); np.linspace(0, 1, size); np.eye(side); np.tri(side)
np.meshgrid(r, r); np.indices((side, side)); np.diag(r); np.triu(M); np.triu_indices(side)
xp.arange(size); xp.linspace(0, 1, size); xp.eye(side); xp.zeros(size); xp.ones_like(v)
v.copy(); np.array(v); M.T.copy(); M.flatten(); v.astype(np.float32); i.astype(float); v.tolist()
u.astype(np.float32); h.astype(np.float32); f.astype(np.float16); v.astype(int); v.tobytes()

v + w; f * 2.0; v / w; v**2; p**0.5; p**w; v % 1.5; v // 0.3; -v; abs(v); v > 0; m & m; ~m; h + h
i // 7; i % 10; j // 3; i * i; i >> 2; i**2; u + u; u // 2; i / 3; i == i; M + r; M * r[:, None]
z * z; z + z; z / z; abs(z); z.conj(); np.exp(z); np.angle(z); z * v; y * y; np.sqrt(z)
np.exp(v); np.log(p); np.sin(v); np.sqrt(p); np.tanh(f); np.arctan2(v, w); np.hypot(v, w)
np.floor(v); np.round(v, 2); np.sign(v); np.clip(v, -1, 1); np.maximum(v, 0); np.isnan(g)
np.where(m, v, 0); np.nan_to_num(g); np.isclose(v, w); np.allclose(v, v); np.array_equal(v, v)
np.logaddexp(v, w); np.sinc(v); np.deg2rad(v); np.gcd(i, 12); np.add(v, w, out=v); np.log1p(p)
n + v; np.float64(2) * v; xp.clip(v, -1, 1); xp.logical_and(m, m); xp.exp(f)

v.sum(); v.mean(); v.std(); v.max(); v.argmax(); f.sum(); i.sum(); u.max(); m.sum(); z.sum()
M.sum(0); M.mean(1); M.var(0); M.min(1); M.argmin(0); np.sum(v); np.mean(v); np.max(v); np.ptp(v)
m.any(); m.all(); m.argmax(); s.any(); np.count_nonzero(m); np.any(M > 3, axis=1); v.prod()
np.nansum(g); np.nanmean(g); np.nanmax(g); np.nanstd(g); np.nanargmax(g); np.average(v, weights=p)
v.cumsum(); M.cumsum(0); np.maximum.accumulate(v); np.diff(v); np.gradient(v); np.trapezoid(v)
np.median(v); np.median(M, axis=1); np.percentile(v, [5, 95]); np.cov(M); np.corrcoef(v, w)
np.histogram(v, 20); np.bincount(u); np.bincount(u, v); np.add.reduceat(v, [0, 5, 50])
xp.sum(M, axis=1); xp.std(v); xp.cumulative_sum(v); xp.linalg.vector_norm(v); xp.nanmax(g)

np.sort(v); np.argsort(v); np.sort(u, stable=True); np.argsort(u, stable=True); np.sort(M, axis=0)
np.sort(np.partition(v, 5)[:5]); np.unique(i); np.unique(i, return_counts=True); np.lexsort((v, i))
np.unique(v, return_inverse=True); np.isin(i, k); np.isin(i, [1, 5, 7]); np.intersect1d(i, k)
np.searchsorted(o, v); np.digitize(v, [-1, 0, 1]); np.interp(v, o, w); np.interp(o, o, w)
xp.sort(v); xp.argsort(i) | i.argsort(stable=True); xp.unique_counts(i); xp.isin(i, k)

v[k]; v[m]; v[s]; M[q]; M[:, q]; M[q, q]; np.take(v, k); np.take(v, i, mode="wrap"); np.nonzero(m)
np.flatnonzero(s); np.argwhere(M > 2); np.compress(m, v); np.select([m, s], [v, w]); np.delete(v, 3)
v[k] = 1.0; v[m] = 0; v[s] = 0; v[1:] = v[:-1]; v[:] = w; v[::2] = 1; M[:, 0] = r; v[m] += 1
np.add.at(v, k, 1.0); np.take_along_axis(M, q[:, None], 1); np.insert(v, 3, 1.0); np.append(v, 1.0)
np.concatenate([v, w]); np.stack([v, w]); np.column_stack([v, w]); np.vstack([M, r]); np.tile(v, 3)
np.repeat(v, 3); np.repeat(v, u % 3); np.roll(v, 1); np.roll(M, 1, axis=1); np.pad(v, 2)
np.pad(M, 1); np.pad(M, 2, mode="reflect"); np.pad(M, 1, mode="edge"); np.flip(M).copy()
xp.concat((v, w)); xp.stack((v, w), axis=1); xp.roll(M, 1, axis=0); xp.pad(M, 1); xp.take(v, k)

v @ w; np.dot(v, w); M @ r; M @ M; M @ M.T; np.outer(r, r); np.vdot(z, z); Z @ Z; np.trace(M)
np.einsum("ij,ij->j", M, M); np.einsum("ij,jk->ik", M, M); np.einsum("i,i", v, w); np.kron(r, r)
np.linalg.norm(v); np.linalg.norm(M, axis=1); np.cross(P, P); np.tensordot(M, M); P @ P[:3]
np.convolve(v, [1.0, 2.0, 1.0]); np.correlate(v, r); np.polyval([1.0, 2.0, 3.0], v)
np.linalg.solve(D, r); np.linalg.inv(D); np.linalg.cholesky(D); np.linalg.slogdet(D)
np.fft.fft(z); np.fft.rfft(v); np.fft.fft2(M); np.fft.fftshift(v); np.fft.fftfreq(size)
xp.vecdot(z, z); xp.einsum("ij,j", M, r); xp.matmul(M, M)

np.random.rand(size); np.random.normal(size=size); np.random.randint(0, 9, size)
xp.random.normal(size=size); xp.random.uniform(size=size); xp.random.permutation(size)
"""

SMALL_ONLY = """
v[3]; M[2, 3]; M[2]; v[2:9]; M[:, 1]; v[[1, 5, 7]]; M[[1, 2], [3, 4]]; v[None]; M.T; len(v); v.shape
v[3] = 1.5; M[2, 3] = x; v[:3] = [1.0, 2.0, 3.0]; M[2] = r; v[3] += 1; v[[1, 5, 7]] = 0
x + x; x * 2.0; x < 1; x**2; -x; float(x); x.item(); np.exp(x); np.sqrt(2.0); max(x, 0.5)
list(r); sorted(r); sum(r); np.array(list(v)); np.array([r, r]); 3.0 in v
np.array([1.0, 2.0, 3.0]); np.array([[1, 2], [3, 4]]); np.asarray(v); np.asarray(n)
xp.asarray([1.0, 2.0, 3.0]); xp.asarray(n); xp.asarray(list(v)); xp.reshape(v, (10, 10))
v.reshape(10, 10); M.ravel(); M.transpose(); np.squeeze(v[None]); np.expand_dims(v, 0)
np.moveaxis(M, 0, 1); np.broadcast_to(r, (10, 10)); np.split(v, 2); np.atleast_2d(v); np.diag(M)
np.linalg.inv(T); np.linalg.det(T); np.linalg.solve(T, t); np.linalg.eigvalsh(T); T @ t
np.linalg.svd(T, compute_uv=False); np.cross(t, t); np.einsum("ij,j", T, t); np.linalg.norm(t)
np.polyfit(o, v, 2); np.interp(0.3, o, w); np.searchsorted(o, 0.3); np.unravel_index(17, (10, 10))
np.random.normal(); np.random.rand(); np.random.choice(v); xp.random.normal(); xp.random.uniform()
"""


def _inputs(size: int, side: int) -> dict[str, Input]:
    vector, matrix = (size,), (side, side)
    dtypes = {"f": "float32", "h": "float16", "z": "complex128", "y": "complex64"}
    dtypes |= {"v": "float64", "w": "float64", "i": "int64", "j": "int32", "u": "uint8"}
    kinds = {"p": "positive", "m": "mask", "s": "sparse", "k": "index", "o": "sorted", "g": "gaps"}
    return {
        **{name: Input(vector, dtype) for name, dtype in dtypes.items()},
        **{name: Input(vector, kind=kind) for name, kind in kinds.items()},
        "n": Input(vector, is_numpys=True),
        "M": Input(matrix),
        "Z": Input((min(side, 400),) * 2, "complex128"),
        "D": Input(matrix, kind="definite"),
        "r": Input((side,)),
        "q": Input((side,), kind="index"),
        "P": Input((size // 3, 3)),
        "T": Input((3, 3), kind="definite"),
        "t": Input((3,)),
        "x": Input(()),
    }


def _shape_alone(result: tuple[np.ndarray, ...], *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
    return (np.array(result[0].shape),)


def _row(call: str, label: str) -> Row:
    size, side = SIZES[label]
    known, (ours, _, theirs) = _inputs(size, side), call.partition(" | ")
    tree = ast.parse(ours)
    names = [n for n in ast.walk(tree) if isinstance(n, ast.Name) and n.id in known]
    used = list(dict.fromkeys(n.id for n in sorted(names, key=lambda n: n.col_offset)))
    renamed = dict(zip(used, ascii_lowercase, strict=False)) | {"size": size, "side": side}

    def spelled(text: str) -> str:
        words = r'"[^"]*"|(?<![.\w])\w+\b(?!=)'
        return re.sub(words, lambda word: str(renamed.get(word[0], word[0])), text)

    inputs = tuple(known[name] for name in used)
    is_double = all(x.dtype not in ("float32", "float16", "complex64") for x in inputs)
    return Row(
        f"{ours}, {label}",
        spelled(ours),
        inputs,
        numpy=spelled(theirs),
        accumulates=is_double or "sum" in ours,
        canonical=_shape_alone if "random" in ours else None,
        writes=not isinstance(tree.body[0], ast.Expr) or "out=" in ours or ".at(" in ours,
    )


def everyday() -> Iterator[Row]:
    for calls, labels in (BOTH_SIZES, SIZES), (SMALL_ONLY, ["small"]):
        for call in re.split(r"; |\n+", calls.strip()):
            yield from (_row(call, label) for label in labels)
