"""What every layer shares: histories, the scale, weights, the training set, and generated data."""
