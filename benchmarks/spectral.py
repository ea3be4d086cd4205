"""The spectral group: Fourier transforms, and factorisations of stacks of small matrices."""

from collections.abc import Iterator

import numpy as np

from benchmarks.row import Input, Row


def _transforms(real: str, complex_: str) -> Iterator[Row]:
    for name, shape, axis in [
        ("fft", (1024,), None),
        ("fft", (2**16,), None),
        ("fft", (2**20,), None),
        ("ifft", (10**6,), None),
        ("fft", (10_007,), None),
        ("fft", (1_000_003,), None),
        ("rfft", (2**20,), None),
        ("irfft", (22_051,), None),
        ("fft", (8192, 32), None),
        ("fft", (1000, 1000), None),
        ("fft", (1024, 512), 0),
        ("fft", (500, 1009), None),
        ("rfft", (1000, 1024), None),
        ("fft2", (256, 256), None),
        ("ifft2", (1080, 1920), None),
        ("rfft2", (1024, 1024), None),
        ("fftn", (96, 96, 96), None),
        ("irfftn", (128, 128, 65), None),
    ]:
        x = Input(shape, real if name.startswith("r") else complex_)
        call = f"xp.fft.{name}(a{{}})".format
        ours = call("" if axis is None else f", axis={axis}")
        yield Row(
            f"{name} {'x'.join(map(str, shape))}{'' if axis is None else ' down'}, {x.dtype}",
            ours.replace("fft2", "fftn"),
            (x,),
            torch=ours.replace("axis", "dim"),
            scipy=f"{ours[:-1]}, workers=-1)",
            accumulates=True,
        )


def _unsigned(result: tuple[np.ndarray, ...], *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
    """The eigenvalues, and the matrices that they and their vectors make."""
    values, vectors = result
    return values, vectors * values[..., None, :] @ vectors.mT


def _factorisations(dtype: str) -> Iterator[Row]:
    for n, count in (2, 50_000), (3, 50_000), (4, 20_000), (8, 5000):
        a, b = Input((count, n, n), dtype, "definite"), Input((count, n, 1), dtype)
        for name in "inv", "det", "solve", "cholesky", "eigh":
            yield Row(
                f"{name} of {count} {n}x{n}, {dtype}",
                f"xp.linalg.{name}(a{', b' * (name == 'solve')})",
                (a, b) if name == "solve" else (a,),
                accumulates=True,
                canonical=_unsigned if name == "eigh" else None,
                # SciPy takes these one matrix at a time, in Python.
                without=("scipy",) * (name in ("cholesky", "eigh")),
            )


def spectral() -> Iterator[Row]:
    yield from _transforms("float32", "complex64")
    yield from _transforms("float64", "complex128")
    yield from _factorisations("float64")
