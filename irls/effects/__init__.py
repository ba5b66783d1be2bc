"""Predictions, their comparisons and ratios, with errors by the delta method."""
