"""Reads labels as people have them, and pairs each with its message."""
