"""The part of CuPy's compiled core that its FFTs and linear algebra use, on host memory."""

import ctypes
from functools import wraps
from types import SimpleNamespace

import numpy as np

POISON = 0xCD


class ndarray(np.ndarray):
    """NumPy's array, with the ways in which CuPy's differs."""

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    @property
    def _c_contiguous(self):
        return self.flags.c_contiguous

    @property
    def _f_contiguous(self):
        return self.flags.f_contiguous

    def __getitem__(self, key):
        # CuPy has no scalars: one item is a view without axes.
        key = key if isinstance(key, tuple) else (key,)
        return super().__getitem__(key if any(part is ... for part in key) else (*key, ...))


def empty(shape, dtype=float, order="C"):
    array = ndarray(shape, dtype, order=order)
    ctypes.memset(array.ctypes.data, POISON, array.nbytes)
    return array


def on_device(function):
    """NumPy's function, giving a CuPy array."""

    @wraps(function)
    def call(*args, **options):
        result = function(*args, **options)
        return result if isinstance(result, ndarray) else np.asarray(result).view(ndarray)

    return call


def at(address, dtype, shape, strides):
    """The memory that a library is given a pointer to. Strides count items."""
    itemsize = np.dtype(dtype).itemsize
    last = sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    memory = (ctypes.c_char * (0 if 0 in shape else (last + 1) * itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memory, 0, [stride * itemsize for stride in strides])


def matrix_pointers(x):
    return x.data.ptr + x.strides[-3] * on_device(np.arange)(x[..., 0, 0].size, dtype=np.uintp)


def _keep_triangle(triangle):
    return lambda k, x: np.copyto(x, triangle(x, k))


def _complex_eigenvectors(n, values, packed, size):
    """geev packs the vectors of a conjugate pair into two real columns."""
    vectors = packed.astype(values.dtype, order="C")
    for column in np.flatnonzero(values.imag > 0):
        vectors[:, column] += 1j * packed[:, column + 1]
        vectors[:, column + 1] = vectors[:, column].conj()
    return vectors.reshape(size)


_KERNELS = {
    "cupy_tril_kernel": _keep_triangle(np.tril),
    "cupy_triu_kernel": _keep_triangle(np.triu),
    "cupy_assemble_complex_evs_kernel": _complex_eigenvectors,
}


def elementwise_kernel(inputs, outputs, operation, name, **options):
    return _KERNELS[name]
