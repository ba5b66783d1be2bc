"""Tests of irls/columns."""
