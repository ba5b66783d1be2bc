"""Summaries, model tables and plots."""
