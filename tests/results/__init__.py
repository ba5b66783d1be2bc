"""Tests of irls/results."""
