"""Smooths of real data, as mgcv fits them."""
