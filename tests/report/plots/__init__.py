"""Tests of irls/report/plots."""
