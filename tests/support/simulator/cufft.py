"""`cupy.cuda.cufft`: cuFFT's plans, which promise no more than NVIDIA's manual does.

Both pointers must be aligned to a complex item. A transform from complex to real overwrites its
input, and goes wrong unless that is Hermitian.
"""

import math

import numpy as np

from simulator.ndarray import at, empty

CUFFT_FORWARD, CUFFT_INVERSE = -1, 1
# Each kind of transform, as the dtypes of its input and output.
CUFFT_C2C, CUFFT_R2C, CUFFT_C2R = "FF", "fF", "Ff"
CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D = "DD", "dD", "Dd"


class CuFFTError(RuntimeError):
    pass


def get_current_plan():
    return None


def _get_output_shape_and_dtype(a, fft_type, last_axis, out_size):
    shape = list(a.shape)
    if fft_type[0] != fft_type[1]:
        shape[last_axis] = out_size
    return tuple(shape), fft_type[1]


def _halved(sizes):
    return (*sizes[:-1], sizes[-1] // 2 + 1)


def _to_real(terms, sizes):
    terms = np.fft.ifftn(terms, axes=range(1, len(sizes)), norm="forward").copy()
    # These are real if the input is Hermitian. NumPy ignores what else they hold; cuFFT may not.
    for term in {0, sizes[-1] // 2 if sizes[-1] % 2 == 0 else 0}:
        terms.real[..., term] += terms.imag[..., term]
    return np.fft.irfft(terms, sizes[-1], norm="forward")


class PlanNd:
    """cufftMakePlanMany. CuPy 14.2 also gives it the last three arguments, and 14.3 does not."""

    def __init__(
        self,
        sizes,
        inembed,
        istride,
        idist,
        onembed,
        ostride,
        odist,
        fft_type,
        batch,
        order=None,
        last_axis=None,
        last_size=None,
    ):
        if min(sizes) < 1:
            raise CuFFTError("CUFFT_INVALID_SIZE")
        self.sizes, self.fft_type, self.batch = sizes, fft_type, batch
        self.layouts = (inembed, istride, idist), (onembed, ostride, odist)
        self.last = last_axis, last_size

    @classmethod
    def _create(cls, *args, **options):
        return cls(*args, **options)

    def get_output_array(self, a, order="C"):
        return empty(*_get_output_shape_and_dtype(a, self.fft_type, *self.last), order)

    def _signals(self, array, side):
        dtype, other = self.fft_type[side], self.fft_type[1 - side]
        if array.data.ptr % np.dtype(dtype.upper()).itemsize:
            raise CuFFTError("CUFFT_INVALID_VALUE")
        embedding, stride, distance = self.layouts[side]
        shape = (self.batch, *(_halved(self.sizes) if other.islower() else self.sizes))
        steps = [stride * math.prod(embedding[i + 1 :]) for i in range(len(embedding))]
        signals = at(array.data.ptr, dtype, shape, (distance, *steps))
        if np.lib.array_utils.byte_bounds(signals)[1] > array.data.ptr + array.nbytes:
            raise CuFFTError("CUFFT_EXEC_FAILED: the plan reaches past the end of the array")
        return signals

    def fft(self, a, out, direction):
        source, target = self._signals(a, 0), self._signals(out, 1)
        axes = range(1, source.ndim)
        if target.dtype.kind == "f":
            target[...] = _to_real(source, self.sizes)
            source[...] = np.nan
        elif source.dtype.kind == "f":
            target[...] = np.fft.rfftn(source, axes=axes)
        elif direction == CUFFT_FORWARD:
            target[...] = np.fft.fftn(source, axes=axes)
        else:
            target[...] = np.fft.ifftn(source, axes=axes, norm="forward")


class Plan1d:
    """cufftMakePlan1d: lines that lie end to end."""

    def __init__(self, nx, fft_type, batch, devices=None):
        read, written = (nx // 2 + 1 if other.islower() else nx for other in fft_type[::-1])
        layouts = (read,), 1, read, (written,), 1, written
        self.plan = PlanNd((nx,), *layouts, fft_type, batch, "C", -1, written)
        self.get_output_array, self.fft = self.plan.get_output_array, self.plan.fft

    @classmethod
    def _create(cls, *args, **options):
        return cls(*args, **options)
