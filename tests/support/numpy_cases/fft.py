"""Fourier transforms."""

import numpy as np

from numpy_cases import Case, complexes, floats, integers

ALONG_ONE = "fft", "ifft", "rfft", "irfft", "hfft", "ihfft"
ALONG_SEVERAL = [name + suffix for name in ALONG_ONE[:4] for suffix in "2n"]

CASES = [
    *(Case(f"fft.{name}", floats(2, 3, 4)) for name in (*ALONG_ONE, *ALONG_SEVERAL)),
    *(Case(f"fft.{name}", floats(4, 2), 5, 0, "ortho") for name in ALONG_ONE),
    *(Case(f"fft.{name}", floats(4, 2, 3), (3, -1), (2, 0), "forward") for name in ALONG_SEVERAL),
    Case("fft.fft", [1, 2, 3]),
    Case("fft.rfft", integers(6, dtype=np.int8)),
    Case("fft.rfft", floats(6, dtype=np.float32)),
    Case("fft.irfft", np.float16([1, 2, 0.5])),
    Case("fft.ifft", complexes(4), out=complexes(4)),
    Case("fft.fft2", complexes(2, 3), out=complexes(2, 3)),
    Case("fft.fftn", floats(3), axes=()),
    Case("fft.fftfreq", 5),
    Case("fft.fftfreq", np.int32(6), floats()),
    Case("fft.rfftfreq", 5, d=0.1),
    Case("fft.fftshift", floats(3, 4)),
    Case("fft.fftshift", [0, 1, 2], 0),
    Case("fft.ifftshift", floats(3, 5), axes=(1,)),
]
