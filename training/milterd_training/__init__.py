"""Builds and evaluates models, with the reader, features and formulas that serve them."""
