"""The fit of a model with random effects."""
