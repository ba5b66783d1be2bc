"""Newton's method and its relatives. Nothing here knows any statistics."""
