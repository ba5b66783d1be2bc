"""The design matrix of a batch of rows: dense columns and coded factors."""
