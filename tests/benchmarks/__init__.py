"""Timings, run by hand: `python -m tests.benchmarks`, and its `surface` and `on_dask`."""
