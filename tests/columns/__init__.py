"""Tests of columns/."""
