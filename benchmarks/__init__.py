"""xtensor against NumPy, PyTorch, JAX and Numba. Run `python -m benchmarks --help`."""
