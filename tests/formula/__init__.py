"""Tests of formula/."""
