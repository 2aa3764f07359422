"""Classifiers for the identification tasks: the paper's seven, `random` and `signature`."""
