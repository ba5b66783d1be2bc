"""Generalised estimating equations: a GLM's mean, fitted under a working correlation."""
