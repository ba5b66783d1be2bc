"""Tests of irls.fitting."""
