"""The standard's functions, in a file for each of its chapters."""
