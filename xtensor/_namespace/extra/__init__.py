"""The functions that xtensor adds to the standard."""
