"""Two-part models of real data, as R fits them."""
