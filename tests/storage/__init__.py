"""Tests of irls/storage."""
