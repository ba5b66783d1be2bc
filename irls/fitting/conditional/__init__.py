"""The conditional logit."""
