"""Tests of irls/diagnostics."""
