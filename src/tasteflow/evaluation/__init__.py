"""Measuring models, and choosing settings and champions by what was measured."""
