"""Answering from a stored version. Results are plain columns, so that the command line needs no pandas."""
