"""Tests of irls/matrix."""
