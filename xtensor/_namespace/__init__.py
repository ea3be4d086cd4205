"""The functions of the namespace, a file per chapter of the standard."""
