"""Tests of irls/optimize."""
