"""Estimated coefficients, with the directions that the data leave undetermined or infinite."""
