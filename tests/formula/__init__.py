"""Tests of irls/formula."""
