"""The fits of the hurdle and the zero-inflated model."""
