"""numpy.linalg. The signs of vectors depend on the device's library, so they are left out here."""

import numpy as np

from numpy_cases import Case, complexes, floats, integers

ORDERS = 1, -1, 2, -2, np.inf, -np.inf
SINGULAR = np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1]])
# Only one triangle of it is read.
POSITIVE = complexes(2, 3, 3) + 9 * np.eye(3)


def magnitudes(factors):
    return type(factors)(*map(abs, factors))


def by_real_part(values):
    return values[sorted(range(len(values)), key=lambda i: values[i].real.item())]


CASES = [
    Case("linalg.norm", floats(3)),
    Case("linalg.norm", [3, 4]),
    Case("linalg.norm", complexes(2, 3, 2), keepdims=True),
    Case("linalg.norm", floats(2, 3), axis=0, keepdims=True),
    Case("linalg.norm", floats(2, 3, dtype=np.float16), 1),
    *(Case("linalg.norm", floats(2, 4), order, 1) for order in (*ORDERS, 3.5)),
    Case("linalg.norm", integers(5), 0),
    *(Case("linalg.norm", floats(3, 2, 4), order, (2, 0), True) for order in (*ORDERS, "f", "nuc")),
    Case("linalg.vector_norm", floats(2, 3, 2), axis=(0, 2), ord=3),
    Case("linalg.matrix_norm", floats(2, 3, 2), ord=1, keepdims=True),
    *(Case("linalg.cond", floats(2, 3, 3), order) for order in (None, -2, 1, "fro")),
    Case("linalg.cond", np.stack([SINGULAR, np.eye(3)]), np.inf).without_gradient(),
    Case("linalg.cond", [[0, 0], [0, 0]]),
    Case("linalg.matrix_rank", SINGULAR),
    Case("linalg.matrix_rank", [0, 2]),
    Case("linalg.matrix_rank", floats(2, 3, 4), [0.1, 2]),
    Case("linalg.matrix_rank", floats(4, 4), hermitian=True, rtol=0.5),
    Case("linalg.inv", floats(2, 3, 3)),
    Case("linalg.inv", [[1, 2], [3, 4]]),
    Case("linalg.solve", floats(3, 3), complexes(3)),
    Case("linalg.solve", floats(3, 3), floats(2, 3, 4, dtype=np.float32)),
    Case("linalg.det", floats(3, 3)),
    Case("linalg.slogdet", complexes(2, 3, 3)),
    Case("linalg.cholesky", POSITIVE),
    Case("linalg.cholesky", POSITIVE, upper=True),
    Case("linalg.eig", np.triu(floats(3, 3))).seen_through(lambda r: by_real_part(r.eigenvalues)),
    Case("linalg.eigvals", np.triu(floats(3, 3))).seen_through(by_real_part),
    Case("linalg.eigvals", [[0, -1], [1, 0]]).seen_through(abs),
    Case("linalg.eigh", POSITIVE).seen_through(magnitudes),
    Case("linalg.eigh", POSITIVE, "u").seen_through(magnitudes),
    Case("linalg.eigvalsh", POSITIVE),
    Case("linalg.eigvalsh", floats(3, 3), UPLO="U"),
    Case("linalg.qr", floats(4, 3)).seen_through(magnitudes),
    Case("linalg.qr", floats(2, 3), "complete").seen_through(magnitudes),
    Case("linalg.qr", floats(2, 4, 3), mode="r").seen_through(abs),
    Case("linalg.svd", floats(3, 3)).seen_through(magnitudes),
    Case("linalg.svd", complexes(4, 2), False).seen_through(magnitudes),
    Case("linalg.svd", floats(2, 4), compute_uv=False),
    Case("linalg.svd", floats(2, 3, 3), hermitian=True).seen_through(lambda r: (r.S, r.U @ r.Vh)),
    Case("linalg.svd", floats(3, 3), True, False, True),
    Case("linalg.svdvals", integers(2, 3, 2)),
    Case("linalg.pinv", complexes(4, 2)),
    Case("linalg.pinv", floats(2, 3, 3), [0.5, 1e-9]),
    Case("linalg.pinv", SINGULAR.astype(np.float32), rtol=None),
    Case("linalg.pinv", complexes(3, 3), hermitian=True),
    Case("linalg.pinv", floats(0, 2)),
    Case("linalg.lstsq", floats(5, 3), floats(5)),
    Case("linalg.lstsq", floats(5, 2), complexes(5, 2), -1),
    Case("linalg.lstsq", floats(2, 3, dtype=np.float32), floats(2, dtype=np.float32)),
    Case("linalg.lstsq", [[1, 2], [2, 4], [3, 6]], floats(3), rcond=1e-9),
    Case("linalg.lstsq", floats(3, 0), floats(3, 2)),
    *(Case("linalg.matrix_power", floats(2, 3, 3), n) for n in (-2, 0, 1, 5)),
    Case("linalg.matrix_power", [[1, 1], [1, 0]], 80),
    Case("linalg.tensorsolve", floats(6, 2, 3), floats(6)),
    Case("linalg.tensorsolve", floats(2, 6, 3), floats(6), axes=(0, 2)),
    Case("linalg.tensorinv", floats(2, 3, 6)),
    Case("linalg.multi_dot", [floats(2, 3), floats(3)]),
    Case("linalg.multi_dot", [floats(2), floats(2, 5), floats(5, 3), floats(3)]),
    Case("linalg.multi_dot", [floats(4, 1), floats(1, 5), floats(5, 2)], out=floats(4, 2)),
    Case("linalg.cross", floats(3, 2), floats(3, 1), axis=0),
    Case("linalg.outer", floats(2), [1, 2, 3]),
    Case("linalg.diagonal", floats(2, 3, 4), offset=1),
    Case("linalg.trace", floats(2, 3, 3), offset=-1),
    Case("linalg.matmul", floats(2, 3, 4), floats(4)),
    Case("linalg.tensordot", floats(2, 3), floats(3, 2), axes=1),
    Case("linalg.vecdot", complexes(3, 2), floats(3, 1), axis=0),
    Case("linalg.matrix_transpose", floats(2, 3, 4)),
]
