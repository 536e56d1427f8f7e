"""How a stage runs: caching, keys, Dask, DuckDB, and every private call into Prefect or Dask."""
