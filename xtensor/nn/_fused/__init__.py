"""The primitives of `nn`, most of them fused ops, on arguments that are already checked."""
