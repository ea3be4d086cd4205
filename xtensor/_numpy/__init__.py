"""NumPy's API, as functions over the namespace."""
