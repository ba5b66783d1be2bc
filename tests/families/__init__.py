"""Tests of irls/families."""
