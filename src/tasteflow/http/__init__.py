"""`tasteflow serve`: the HTTP API and the explorer, as a thin layer over serving/."""
