"""Tests of irls/report."""
