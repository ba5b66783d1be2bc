"""Covariances, intervals, tests, effects and diagnostics."""
