"""The public functions, as argument checks and compositions of primitives."""
