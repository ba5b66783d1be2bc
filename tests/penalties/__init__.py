"""Tests of irls/penalties."""
