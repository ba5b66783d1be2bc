"""Tests of irls/sources."""
