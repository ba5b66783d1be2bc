"""Tests of irls/fitting/mixed."""
