"""Checks too slow for CI. Run each as `python -m tests.studies.<name>`."""
