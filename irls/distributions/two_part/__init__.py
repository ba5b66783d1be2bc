"""Models with one part for the zeros, and another for the count or amount."""
