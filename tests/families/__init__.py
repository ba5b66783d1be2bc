"""Tests of irls.families."""
