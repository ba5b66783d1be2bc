"""Checks of a fit: residuals, influence, discrimination, calibration and the boundary."""
