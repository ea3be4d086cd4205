"""Runs outside test suites against xtensor."""
