"""Tests of irls."""
