"""Tests of irls/models."""
