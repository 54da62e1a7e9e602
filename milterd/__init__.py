"""Keeps mail as evidence and says how likely each message is to matter."""

__version__ = "0.1.0"
