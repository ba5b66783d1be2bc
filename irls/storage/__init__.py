"""The saved format, and the checks on a file's code."""
