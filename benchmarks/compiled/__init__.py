"""Programs as a NumPy user writes them, each beside its versions for jax.jit and Numba.

Where JAX can run the NumPy source, that source is its version. Numba's loops spell their constants
in the dtype of the data, and do without fastmath, which would change the results.
"""

from benchmarks.compiled import cells, diffusion, formulas, masks, reductions, stepping, waves

PROGRAMS = [
    program
    for module in (formulas, diffusion, waves, cells, stepping, masks, reductions)
    for program in module.PROGRAMS
]
