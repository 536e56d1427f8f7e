"""Numerics that know nothing of ratings, and every private call into numba."""
