"""Finding the estimate: Newton's method, rank, and separation."""
