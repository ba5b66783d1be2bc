"""A fit from start to finish. No other package sees its working parts."""
