"""Tests of irls/effects."""
