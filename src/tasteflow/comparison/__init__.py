"""Stored models and versions against each other, for the gate and for reports."""
