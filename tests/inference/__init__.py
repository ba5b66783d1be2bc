"""Tests of irls/inference."""
