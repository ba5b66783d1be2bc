"""Where rows live, in memory or on Dask, and passes over them."""
