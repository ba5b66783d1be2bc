"""Tests of irls/fitting/gee."""
