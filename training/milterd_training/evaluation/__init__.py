"""Tests methods on mail that they have not seen, and says how far to trust the result."""
