"""The fits: each takes a `FitData` and its model's settings, and returns the model's arrays."""
