"""Fits with smooths, whose smoothness is chosen by REML."""
