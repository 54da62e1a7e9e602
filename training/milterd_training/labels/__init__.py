"""Reads labels as people have them, and pairs each with its message."""

from milterd_training.labels.labels import Labels, Note, load_corpus

__all__ = ["Labels", "Note", "load_corpus"]
