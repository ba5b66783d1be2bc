"""The fitted record, which has no rows: prediction from it, and its JSON form."""
