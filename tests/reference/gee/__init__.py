"""Generalised estimating equations on real data, as R solves them."""
