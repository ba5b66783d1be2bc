"""The fitted model, with its covariances, tests and profile intervals."""
