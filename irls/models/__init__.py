"""The models: each one's likelihood, its predictions, and the words that describe it."""
