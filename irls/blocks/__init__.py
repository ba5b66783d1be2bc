"""What the linear predictor may have beside the formula's own columns."""
