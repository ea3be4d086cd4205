"""`python -m xtensor`: running an unchanged NumPy program on xtensor."""
