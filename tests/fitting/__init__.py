"""Tests of irls/fitting."""
