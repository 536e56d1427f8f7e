"""The evidence for which model, or which version, to trust."""
